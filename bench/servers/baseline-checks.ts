import { instanceToPlain, plainToInstance, type ClassConstructor } from 'class-transformer';
import { validate } from 'class-validator';

/** What a careful app does by hand for input, and for output before `toWire`. */
export async function checked<T extends object>(type: ClassConstructor<T>, value: unknown): Promise<T> {
  const instance = plainToInstance(type, value);
  const errors = await validate(instance, { whitelist: true });
  if (errors.length > 0) throw new Error(errors.join());
  return instance;
}

export async function toWire<T extends object>(type: ClassConstructor<T>, value: T): Promise<object> {
  return instanceToPlain(await checked(type, value));
}
