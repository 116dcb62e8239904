import {
  HttpException,
  ValidationPipe,
  type ArgumentMetadata,
  type ExecutionContext,
  type PipeTransform,
} from '@nestjs/common';
import { textOf } from '../../content/parts.js';
import { generatedNamesOf, keepGenerated, Report } from '../../contracts/index.js';
import { InvalidInputException } from '../../tasks/exceptions.js';
import { withGenerated } from '../../tasks/state/index.js';
import { filesOf, hasDefaults, keepDefaults, RunContext, type Run } from '../../tasks/workflow/index.js';
import { jsonCopy, objectOf, type JsonValue } from '../../wire/json.js';
import type { Parameter, SkillDefinition } from '../declaration/index.js';
import { markRejectedByPipes, validationErrors } from '../nest/index.js';
import { messageOf, messagesOf, type Admission, type Pipeline } from '../pipeline/index.js';
import { detailsOf, reportErrors, reportIssues } from '../route/index.js';
import type { SkillInput } from './input.js';
import { forHandler } from './restored-request.js';
import type { SkillResult } from './result.js';

/** All that one call of a handler works with. */
export interface CallSetup {
  run: Run;
  admission: Admission;
  pipeline: Pipeline;
  definition: SkillDefinition;
  input: SkillInput;
  data: unknown;
  /** The input as it was sent. */
  json: JsonValue | undefined;
  /** False for a run that has only a stand-in for the caller's request. */
  isLive: boolean;
  isAtomic: boolean;
  result: SkillResult;
}

/** These are about the caller, so other input would not help. */
const ABOUT_CALLER = [401, 403, 429];

export function handlersContext(
  { run, pipeline, admission, isLive }: CallSetup,
  args: unknown[],
): ExecutionContext {
  const request = isLive ? admission.request : forHandler(admission.request, run);
  return pipeline.settings.nest.executionContext(admission.enhanced, args.with(0, request));
}

/**
 * A handler's arguments, through their pipes, whose refusal of the input is an `InvalidInputException`. An
 * interceptor that retries gets them anew, with a task context that meets its finished steps again.
 */
export async function argumentsFor(setup: CallSetup, contextArgs: unknown[]): Promise<unknown[]> {
  const { run, data, input, result, admission, definition } = setup;
  const { pipes, parameterPipes } = admission.enhanced;
  let task: RunContext | undefined;
  const context = handlersContext(setup, contextArgs);
  const valueOf = ({ source }: Parameter): unknown => {
    if (source === 'data') return data;
    if (source === 'text') return textOf(run.fold.input.parts);
    if (source === 'files') return filesOf(run, input.files(run.fold.input.parts));
    if (source === 'task') return (task ??= new RunContext(run, data, result));
    return source(context);
  };

  const args: unknown[] = [];
  const report = new Report();
  for (const [position, parameter] of definition.parameters.entries()) {
    // The contract has done what a global ValidationPipe is there for.
    const global =
      parameter.source === 'data'
        ? pipes.global.filter((pipe) => !(pipe instanceof ValidationPipe))
        : pipes.global;
    const chain = parameter.metadata ? [...global, ...pipes.own, ...(parameterPipes[position] ?? [])] : [];
    let value = valueOf(parameter);
    // A Fastify reply is a thenable that waits until it is sent, so it must meet no `await`. An ORM's query has to.
    const isReply = value === contextArgs[1];
    if (!isReply && typeof (value as Partial<PromiseLike<unknown>> | null)?.then === 'function')
      value = await value;
    if (chain.length === 0 || isReply) args[parameter.index] = value;
    else if (parameter.inputPath)
      args[parameter.index] = await readRouteInput(setup, parameter, chain, value, report);
    else args[parameter.index] = await pipe(setup.json, parameter, chain, value);
  }
  if (run.secrets && run.kind === 'dry-run')
    for (const { source, inputPath, index } of definition.parameters)
      if (source === 'data' || inputPath) args[index] = run.secrets.guarded(args[index]);
  if (report.problems.length === 0) return args;
  markRejectedByPipes(admission.request);
  throw new InvalidInputException(report.problems);
}

async function pipe(
  json: JsonValue | undefined,
  { source, metadata }: Parameter,
  chain: PipeTransform[],
  value: unknown,
): Promise<unknown> {
  let current = value;
  try {
    for (const one of chain) {
      // One bound to the skill may have rules of its own. It judges the JSON, so that no transform applies twice.
      if (source !== 'data' || !(one instanceof ValidationPipe))
        current = await one.transform(current, metadata as ArgumentMetadata);
      else if (current !== undefined) await one.transform(jsonCopy(json), metadata as ArgumentMetadata);
    }
    return current;
  } catch (error) {
    const isRefusal = typeof source === 'string' && error instanceof HttpException && error.getStatus() < 500;
    throw isRefusal && !(error instanceof InvalidInputException)
      ? new InvalidInputException(messagesOf(error).map((message) => ({ pointer: '', message })))
      : error;
  }
}

/** What the pipes make of a part of the input. It has to mean what the caller sent, and be the same on every run. */
async function readRouteInput(
  setup: CallSetup,
  parameter: Parameter,
  chain: PipeTransform[],
  raw: unknown,
  report: Report,
): Promise<unknown> {
  const { run, definition, input } = setup;
  const { index, metadata } = parameter;
  const names = generatedNamesOf(metadata?.schema ?? metadata?.metatype);
  const mayRunAgain = definition.takesTask && (names.size > 0 || hasDefaults(input.schema));
  const sent: unknown = mayRunAgain ? jsonCopy(raw as JsonValue) : undefined;
  const value = await pipeRouteInput(setup, parameter, chain, raw, report);
  reportFlipped(setup, parameter, value, report);
  if (!mayRunAgain || report.problems.length > 0) return value;
  const settled = keepDefaults(run, `route ${index}`, input.schema, sent, value);
  if (names.size === 0) return settled;
  const kept = await withGenerated(run, ['route', index, run.fold.data ?? null], (values) => ({
    ok: true,
    value: keepGenerated(settled, sent, values, (name) => names.has(name)),
  }));
  return kept.ok ? kept.value : settled;
}

/** A URL and a form have only text. `value === '1'` makes `false` of "true", and `Boolean` makes `true` of "false". */
function reportFlipped(
  { json, definition: { route }, input, run }: CallSetup,
  { metadata, inputPath: [own] = [] }: Parameter,
  read: unknown,
  report: Report,
): void {
  const isForm = route?.uploads && metadata?.type === 'body' && input.files(run.fold.input.parts).length > 0;
  if (!isForm && metadata?.type !== 'query') return;
  for (const [name, { place, key }] of route?.input.layout.fields ?? []) {
    if (place !== metadata?.type || (own && own !== name)) continue;
    const [sent, got] = [objectOf(json)[name], own ? read : (Reflect.get(Object(read), key) as unknown)];
    if (
      typeof got !== 'boolean' ||
      ![!got, String(!got), Number(!got), got ? '0' : '1'].includes(sent as string)
    )
      continue;
    const other = isForm ? '' : `send ${typeof sent === 'boolean' ? '"1" or "0"' : 'true or false'}, or `;
    report.add(`would be read as ${got} by the route: ${other}leave it out`, [name]);
  }
}

/** Every pipe runs as on the route. A refusal goes into `report`, so that one question names all that is wrong. */
async function pipeRouteInput(
  { pipeline, admission }: CallSetup,
  { inputPath: path = [], metadata }: Parameter,
  chain: PipeTransform[],
  value: unknown,
  report: Report,
): Promise<unknown> {
  let current = value;
  for (const one of chain) {
    try {
      current = await one.transform(current, metadata as ArgumentMetadata);
    } catch (thrown) {
      if (thrown instanceof InvalidInputException) throw thrown;
      // An app may have its pipes throw errors of its own, and a filter make a 400 of them.
      const error =
        thrown instanceof HttpException ? thrown : await pipeline.filterOnStandIn(admission, thrown);
      if (
        !(error instanceof HttpException) ||
        error.getStatus() >= 500 ||
        ABOUT_CALLER.includes(error.getStatus())
      )
        throw thrown;
      const errors = await validationErrors(one, current, metadata as ArgumentMetadata);
      if (errors.length > 0) reportErrors(errors, path, report);
      else if (!reportIssues(error, path, report)) report.add(messageOf(error) + detailsOf(error), path);
      return undefined;
    }
  }
  return current;
}
