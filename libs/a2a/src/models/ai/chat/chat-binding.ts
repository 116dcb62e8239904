import type { Site } from '../../../server/http/router.js';
import type { ServedAgent, SiteBinding } from '../../../server/http/site-binding.js';
import { checkKnown } from '../../../platform/settings/known-options.js';
import { claimPath, plainPath } from '../../../server/http/site-path.js';
import { ChatEndpoint } from './endpoint.js';

/** Options of `chatBinding`. */
export interface ChatBindingOptions {
  /** Where the chat is served, from the origin. Default: `/chat` under the agent's path. */
  path?: string;
  /** The skill that gets each new message. By default the agent chooses, as for any message. */
  skillId?: string;
}

/** Serves the agent to the AI SDK's `useChat` too, on the app's own port. Give it as the agent's `chat` option. */
export function chatBinding(options: ChatBindingOptions = {}): SiteBinding {
  checkKnown(options, { path: true, skillId: true }, 'chatBinding');
  const { skillId } = options;
  const given =
    options.path === undefined ? undefined : plainPath(options.path, "chatBinding's path", '/api/chat');
  return {
    protocol: 'chat',
    sites(served: ServedAgent): Site[] {
      const { agent, limits } = served.endpoint;
      const ids = served.agent.skills.firsts.map(({ id }) => id);
      if (skillId !== undefined && !ids.includes(skillId))
        throw new Error(`chatBinding: "${agent.name}" has no skill "${skillId}". It has: ${ids.join(', ')}.`);
      const path = given ?? `${agent.path}/chat`;
      claimPath(served, path, 'chat');
      const chat = new ChatEndpoint(served, skillId);
      const routes: Site['routes'] = [
        { verb: 'POST', template: '', answer: (request) => chat.send(request) },
        { verb: 'GET', template: '/{id}', answer: (request) => chat.messages(request) },
        { verb: 'GET', template: '/{id}/stream', answer: (request) => chat.resume(request) },
      ];
      return [{ name: `the chat of "${agent.name}"`, path, limits, routes }];
    },
  };
}
