import { build } from 'esbuild';

/** Every file and package that importing this entry point loads. */
async function loadedBy(entry: string): Promise<string[]> {
  const { metafile } = await build({
    entryPoints: [entry],
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    write: false,
    metafile: true,
  });
  return Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
}

it('loads nothing of MCP in an app that does not serve it', async () => {
  const isOfMcp = (path: string) => /\/mcp\/|@modelcontextprotocol/.test(path);
  expect((await loadedBy('libs/a2a/src/server/mcp/index.ts')).filter(isOfMcp)).toContain(
    '@modelcontextprotocol/server',
  );
  expect((await loadedBy('libs/a2a/src/index.ts')).filter(isOfMcp)).toEqual([]);
});

it('loads nothing of the chat, or of the AI SDK, in an app that has no chat', async () => {
  const isOfChat = (path: string) => /\/chat\/|^ai$|^@ai-sdk/.test(path);
  expect((await loadedBy('libs/a2a/src/models/ai/index.ts')).filter(isOfChat)).toContain('ai');
  for (const entry of ['index.ts', 'client/index.ts'])
    expect((await loadedBy(`libs/a2a/src/${entry}`)).filter(isOfChat)).toEqual([]);
});
