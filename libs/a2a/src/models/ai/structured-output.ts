import { jsonSchema, Output, type LanguageModelMiddleware } from 'ai';
import { contractFor, isSchema, type Contract, type Schema } from '../../contracts/index.js';
import { modelForm, type FormOptions } from '../input/model-form.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { problemsInWords } from '../../wire/problem.js';

type SdkOutput = ReturnType<typeof Output.object<unknown>>;

/** The SDK's output, reading its answer from the form that `askInForm` has the model fill in. */
export async function outputOf(given: object): Promise<SdkOutput | undefined> {
  const output = isSchema(given) ? outputFor(given) : (given as SdkOutput);
  const format = await output.responseFormat;
  if (format?.type !== 'json') return undefined;
  if (!format.schema) return output;

  const form = modelForm(format.schema as JsonObject);
  return {
    ...output,
    parsePartialOutput: async () => undefined,
    parseCompleteOutput: async ({ text }, context) => {
      const data = form.dataIn(form.read(JSON.parse(text) as JsonValue));
      return output.parseCompleteOutput({ text: JSON.stringify(data ?? null) }, context);
    },
  };
}

/** What each provider takes in an output. Above ten optional fields, Anthropic's package stops enforcing the schema. */
function limitsOf(model: string): FormOptions {
  if (/anthropic|claude/.test(model)) return { maxOptional: 10, maxUnions: 16 };
  return /google|gemini/.test(model) ? {} : { maxOptional: 0 };
}

/** Replaces an output's schema by its form. */
export const askInForm: NonNullable<LanguageModelMiddleware['transformParams']> = async ({
  params,
  model,
}) => {
  const { responseFormat } = params;
  if (responseFormat?.type !== 'json' || !responseFormat.schema) return params;
  const limits = limitsOf(`${model.provider} ${model.modelId}`);
  const { schema } = modelForm(responseFormat.schema as JsonObject, limits);
  return { ...params, responseFormat: { ...responseFormat, schema: schema as object } };
};

function outputFor(schema: Schema): SdkOutput {
  const contract = contractFor(schema);
  const validate = (value: unknown) => validated(contract, value as JsonValue);
  return Output.object({ schema: jsonSchema(contract.inputSchema, { validate }) });
}

/** A contract's verdict, as the SDK takes it. */
export async function validated(contract: Contract, json: JsonValue) {
  const verdict = await contract.parse(json);
  return verdict.ok
    ? { success: true as const, value: verdict.value }
    : { success: false as const, error: new Error(problemsInWords(verdict.problems)) };
}
