import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { loopbackServer } from '../loopback-server.js';
import { anthropic } from './anthropic.js';
import { demand, demandResults, Refusal, type Answer, type ModelRequest } from './dialect.js';
import { gemini } from './gemini.js';
import { openaiChat, openaiResponses } from './openai.js';

/** What the model does with one request. `{}` says nothing, as real models do after a tool. */
export interface Turn {
  /** A list comes in several chunks. */
  text?: string | string[];
  thinking?: string;
  /** Arguments that are a string are sent as they are, broken or not. */
  calls?: [name: string, args: unknown][];
  finish?: Answer['finish'];
  reason?: Answer['reason'];
  /** Answers with this HTTP error. */
  status?: number;
  /** That error's message. */
  error?: string;
  /** Ends the stream after this many events. */
  cutAfter?: number;
  /** Holds the stream after so many events. */
  pause?: { after: number; until: Promise<unknown> };
}

export type Script = Turn | ((request: ModelRequest) => Turn | Promise<Turn>);

export const calling = (name: string, args: unknown = {}): Turn => ({ calls: [[name, args]] });
export const hanging = (): Promise<Turn> => new Promise(() => undefined);

/** Speaks the HTTP APIs of OpenAI, Anthropic and Gemini from a script, and refuses what each of them refuses. */
export class ModelServer {
  url = '';
  /** The requests that were accepted. */
  requests: ModelRequest[] = [];
  /** Why the others were not. */
  refusals: string[] = [];
  /** Answers when the script has run out. */
  otherwise: Script | undefined;
  private turns: Script[] = [];
  private answers = 0;
  private isPaused = false;

  /** Forgets all that came before, and answers the next requests with these turns. */
  script(...turns: Script[]): void {
    Object.assign(this, { turns, requests: [], refusals: [], otherwise: undefined });
  }

  /** The texts of the tool results in the last request. */
  get results(): string[] {
    return this.requests.at(-1)!.messages.flatMap(({ results }) => results.map(({ text }) => text));
  }

  async serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const send = (status: number, body: object): void => {
      response.writeHead(status, { 'content-type': 'application/json', 'retry-after-ms': '1' });
      response.end(JSON.stringify(body));
    };
    const fail = (code: number, message: string): void =>
      send(code, { type: 'error', error: { type: 'api_error', code, message, status: 'FAILED' } });
    try {
      const { pathname } = new URL(incoming.url!, this.url);
      const dialect = [openaiChat, openaiResponses, anthropic, gemini].find(({ path }) =>
        path.test(pathname),
      )!;
      const request = dialect.read(await json(incoming), pathname);
      demandResults(request.messages);
      demand(
        request.messages.at(-1)?.role === 'user' || this.isPaused,
        'The conversation must end with a user turn.',
      );
      this.requests.push(request);

      const next = this.turns.shift() ?? this.otherwise;
      demand(next, 'The script has no more turns.');
      const turn = typeof next === 'function' ? await next(request) : next!;
      this.isPaused = turn.reason === 'pause_turn';
      if (turn.status) return fail(turn.status, turn.error ?? 'The model is busy.');
      const answer = this.answerOf(turn);
      if (!request.streams) return send(200, dialect.whole(answer));

      const events = dialect.events(answer).slice(0, turn.cutAfter);
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      for (const [index, event] of events.entries()) {
        if (index === turn.pause?.after) await turn.pause.until;
        response.write(
          `${'type' in event ? `event: ${event.type as string}\n` : ''}data: ${JSON.stringify(event)}\n\n`,
        );
      }
      response.end();
    } catch (error) {
      this.refusals.push(error instanceof Refusal ? error.message : String((error as Error).stack));
      fail(400, (error as Error).message);
    }
  }

  /** No id comes twice, as with a real model. */
  private answerOf({ text = [], thinking, calls = [], finish, reason }: Turn): Answer {
    const id = `answer${++this.answers}`;
    return {
      id,
      thinking,
      reason,
      words: [text].flat(),
      calls: calls.map(([name, args], index) => ({
        id: `call_${id}_${index}`,
        name,
        json: typeof args === 'string' ? args : JSON.stringify(args),
      })),
      finish: finish ?? (calls.length > 0 ? 'tools' : 'stop'),
    };
  }
}

/** A model server on a loopback port, for all the tests of a file. */
export function modelServer(): ModelServer {
  const models = new ModelServer();
  let close: () => Promise<void>;
  beforeAll(async () => {
    const server = await loopbackServer((request, response) => void models.serve(request, response));
    models.url = server.url;
    close = () => server.close();
  });
  beforeEach(() => models.script());
  afterAll(() => close());
  return models;
}
