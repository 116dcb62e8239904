import type { Run } from '../../tasks/workflow/index.js';
import type { JsonValue } from '../../wire/json.js';
import type { SkillDefinition } from '../declaration/index.js';
import type { Admission, Pipeline } from '../pipeline/index.js';
import type { SkillInput } from './input.js';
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
  /** The request as the handler sees it. */
  request: () => object;
  /** Called after the interceptors, in the handler's async context. */
  beforeHandler?: () => void;
  result: SkillResult;
}
