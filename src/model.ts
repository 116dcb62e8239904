import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { LanguageModel } from 'ai';
import { ModelRouter } from 'nest-a2a/ai';

/** The model that `MODEL` names, at the OpenAI-compatible endpoint `MODEL_URL`. Without `MODEL` there is none. */
export function configuredModel(): LanguageModel | undefined {
  const { MODEL, MODEL_URL, MODEL_API_KEY } = process.env;
  if (!MODEL) return undefined;
  if (!MODEL_URL) {
    throw new Error(
      `MODEL is "${MODEL}", so set MODEL_URL to its OpenAI-compatible endpoint, such as http://localhost:11434/v1.`,
    );
  }
  const endpoint = { name: 'model', baseURL: MODEL_URL, apiKey: MODEL_API_KEY, includeUsage: true };
  return createOpenAICompatible(endpoint)(MODEL);
}

/** Lets an agent's skills take prose, if there is a model. */
export function modelRouter(): ModelRouter | undefined {
  const model = configuredModel();
  return model && new ModelRouter({ model });
}
