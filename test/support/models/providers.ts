import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { LanguageModel } from 'ai';
import type { ModelServer } from './server.js';

const MODELS = {
  OpenAI: (to: Target) => createOpenAI(to)('gpt-4o'),
  'OpenAI Chat': (to: Target) => createOpenAI(to).chat('gpt-4o'),
  Anthropic: (to: Target) => createAnthropic(to)('claude-sonnet-4-5'),
  Google: (to: Target) => createGoogleGenerativeAI(to)('gemini-2.5-flash'),
  Compatible: (to: Target) =>
    createOpenAICompatible({ ...to, name: 'local', supportsStructuredOutputs: true })('small'),
};

export const IS_AI_6: boolean = require('ai/package.json').version.startsWith('6.');

type Target = { baseURL: string; apiKey: string };
export type Provider = keyof typeof MODELS;
export const PROVIDERS = Object.keys(MODELS) as Provider[];

/** A model from the AI SDK's real package for this provider, which talks to the mock. */
export function modelAt({ url }: ModelServer, provider: Provider): LanguageModel {
  return MODELS[provider]({ baseURL: url, apiKey: 'none' });
}
