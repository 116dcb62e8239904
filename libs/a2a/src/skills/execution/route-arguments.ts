import { HttpException, type ArgumentMetadata, type PipeTransform } from '@nestjs/common';
import { generatedNamesOf, keepGenerated, type Report } from '../../contracts/index.js';
import { InvalidInputException } from '../../tasks/exceptions.js';
import { withGenerated } from '../../tasks/state/index.js';
import { hasDefaults, keepDefaults } from '../../tasks/workflow/index.js';
import { jsonCopy, objectOf, type JsonValue } from '../../wire/json.js';
import type { Parameter } from '../declaration/index.js';
import { validationErrors } from '../nest/index.js';
import { messageOf } from '../pipeline/index.js';
import { detailsOf, reportErrors, reportIssues } from '../route/index.js';
import type { CallSetup } from './call-setup.js';

/** These are about the caller, so other input would not help. */
const ABOUT_CALLER = [401, 403, 429];

/** What the pipes make of a part of the input. It has to mean what the caller sent, and be the same on every run. */
export async function readRouteInput(
  setup: CallSetup,
  parameter: Parameter,
  chain: PipeTransform[],
  raw: unknown,
  report: Report,
): Promise<unknown> {
  const { run, definition, input } = setup;
  const { index, inputPath = [], metadata } = parameter;
  const names = generatedNamesOf(metadata?.schema ?? metadata?.metatype);
  const mayRunAgain = definition.takesTask && (names.size > 0 || hasDefaults(input.schema));
  const sent: unknown = mayRunAgain ? jsonCopy(raw as JsonValue) : undefined;
  const value = await pipeRouteInput(setup, parameter, chain, raw, report);
  if (metadata?.type === 'query')
    reportFlipped(setup, inputPath[0] ? { [inputPath[0]]: value } : value, report);
  if (!mayRunAgain || report.problems.length > 0) return value;
  const settled = keepDefaults(run, `route ${index}`, input.schema, sent, value);
  if (names.size === 0) return settled;
  const kept = await withGenerated(run, ['route', index, run.fold.data ?? null], (values) => ({
    ok: true,
    value: keepGenerated(settled, sent, values, (name) => names.has(name)),
  }));
  return kept.ok ? kept.value : settled;
}

/** A URL has only text, and a `@Transform` such as `value === '1'` makes `false` of "true". */
function reportFlipped({ json, definition }: CallSetup, read: unknown, report: Report): void {
  for (const [name, { place }] of definition.route?.input.layout.fields ?? []) {
    const [sent, got] = [objectOf(json)[name], Reflect.get(Object(read), name) as unknown];
    if (place === 'query' && typeof sent === 'boolean' && got === !sent)
      report.add(`would be read as ${String(got)} by the route: send "1" or "0", or leave it out`, [name]);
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
