import { jsonSchema, Output, type LanguageModelMiddleware } from 'ai';
import { contractFor, isSchema, type Schema } from '../contracts/index.js';
import { modelForm } from '../models/model-form.js';
import type { JsonObject, JsonValue } from '../wire/json.js';
import { problemsInWords } from '../wire/problem.js';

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

/** Replaces an output's schema by its form. OpenAI's strict mode takes no optional field, and Anthropic 24. */
export const askInForm: NonNullable<LanguageModelMiddleware['transformParams']> = async ({
  params,
  model,
}) => {
  const { responseFormat } = params;
  if (responseFormat?.type !== 'json' || !responseFormat.schema) return params;
  const name = `${model.provider} ${model.modelId}`;
  const maxOptional = /anthropic|claude/.test(name) ? 24 : /google|gemini/.test(name) ? Infinity : 0;
  const { schema } = modelForm(responseFormat.schema as JsonObject, { maxOptional });
  return { ...params, responseFormat: { ...responseFormat, schema: schema as object } };
};

function outputFor(schema: Schema): SdkOutput {
  const contract = contractFor(schema);
  const validate = async (value: unknown) => {
    const verdict = await contract.parse(value as JsonValue);
    return verdict.ok
      ? { success: true as const, value: verdict.value }
      : { success: false as const, error: new Error(problemsInWords(verdict.problems)) };
  };
  return Output.object({ schema: jsonSchema(contract.inputSchema, { validate }) });
}
