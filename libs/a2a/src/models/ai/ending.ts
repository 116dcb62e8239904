import { TaskFailedException } from '../../tasks/exceptions.js';

/** Anthropic's reasons for a turn that is to be sent back so that it goes on. The SDK calls the first a stop. */
const PAUSES = ['pause_turn', 'compaction'];
/** How OpenAI-compatible servers say "stop" in words that the SDK does not know. */
const OTHER_STOPS = ['eos', 'eos_token', 'end_turn', 'stop_sequence', 'stop', 'tool_calls', 'tool_use'];

/**
 * Whether a model's answer is whole, or paused and waiting to be continued. Any other ending throws, an unknown
 * one too, so that half an answer cannot pass for a whole one.
 */
export function endingOf(reason: { unified: string; raw?: string } | undefined): 'whole' | 'paused' {
  const { unified, raw } = reason ?? {};
  if (unified === 'length')
    throw new TaskFailedException("The model's answer was cut off at its token limit.");
  if (unified === 'content-filter') throw new TaskFailedException('The model declined to answer.');
  if (raw && PAUSES.includes(raw)) return 'paused';
  if (unified === 'stop' || unified === 'tool-calls') return 'whole';
  if (unified === 'other' && raw && OTHER_STOPS.includes(raw.toLowerCase())) return 'whole';
  throw new Error(`The model's answer broke off (${raw ?? 'it gave no reason'}).`);
}
