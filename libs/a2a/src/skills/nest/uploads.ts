import type { ExecutionContext, NestInterceptor } from '@nestjs/common';
import { EMPTY } from 'rxjs';
import { INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import { instancesOf, listedOn, type Target } from './metadata.js';

type Named = string | { name: string }[] | undefined;

/**
 * The form fields that Express's `FileInterceptor` and its kin take files from. They keep the names to themselves,
 * so each is run once with a stand-in for its Multer, which only notes what it is asked for.
 */
export function uploadFieldsOf(target: Target): string[] {
  const fields: string[] = [];
  const note = (named: Named): never => {
    fields.push(...(typeof named === 'string' ? [named] : (named ?? []).map(({ name }) => name)));
    throw new Error('Enough.');
  };
  const multer = { single: note, array: note, fields: note, any: note, none: note };
  const http = { getRequest: () => ({}), getResponse: () => ({}) };
  for (const interceptor of instancesOf(target, listedOn(target, INTERCEPTORS_METADATA))) {
    if (!Object.hasOwn(Object(interceptor) as object, 'multer')) continue;
    const twin = Object.create(interceptor as object, { multer: { value: multer } }) as NestInterceptor;
    const run = async (): Promise<unknown> =>
      twin.intercept({ switchToHttp: () => http } as ExecutionContext, { handle: () => EMPTY });
    run().catch(() => undefined);
  }
  return fields;
}
