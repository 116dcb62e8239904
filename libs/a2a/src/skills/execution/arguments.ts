import {
  HttpException,
  ValidationPipe,
  type ArgumentMetadata,
  type ExecutionContext,
  type PipeTransform,
} from '@nestjs/common';
import { textOf } from '../../content/parts.js';
import { Report } from '../../contracts/index.js';
import { InvalidInputException } from '../../tasks/exceptions.js';
import { filesOf, RunContext } from '../../tasks/workflow/index.js';
import { jsonCopy, type JsonValue } from '../../wire/json.js';
import type { Parameter } from '../declaration/index.js';
import { markRejectedByPipes } from '../nest/index.js';
import { messagesOf } from '../pipeline/index.js';
import type { CallSetup } from './call-setup.js';
import { readRouteInput } from './route-arguments.js';

export function handlersContext(
  { pipeline, admission, request }: CallSetup,
  args: unknown[],
): ExecutionContext {
  return pipeline.settings.nest.executionContext(admission.enhanced, args.with(0, request()));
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
    if (value instanceof Promise) value = await value;
    // A Fastify reply is a thenable that waits until it is sent, so it must meet no `await`.
    if (chain.length === 0 || value === contextArgs[1]) args[parameter.index] = value;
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
