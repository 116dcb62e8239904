import { Controller } from '@nestjs/common';
import { AgentSkill } from 'nest-a2a';
import { chatBinding } from 'nest-a2a/ai';
import { mcpBinding } from 'nest-a2a/mcp';
import { startApp } from '../support/app.js';

@Controller()
class Skills {
  @AgentSkill({ description: 'Greets.' }) greet() {}
}

it('stops an app whose chat and MCP endpoint have one path', async () => {
  const agent = { mcp: mcpBinding({ path: '/api' }), chat: chatBinding({ path: '/api' }) };
  await expect(startApp({ controllers: [Skills], agent })).rejects.toThrow(/cannot serve \w+ at \/api/);
});
