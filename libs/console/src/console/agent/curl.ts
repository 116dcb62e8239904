import { headersOf, type Connection, type RpcRequest } from './rpc.js';

/** The request as a POSIX shell command. The body is a quoted here-document, so nothing expands and any size fits. */
export function asCurl(connection: Connection, request: RpcRequest): string {
  return [
    `curl --no-buffer --globoff ${quoted(connection.url)} \\`,
    ...headersOf(connection).map(([name, value]) => `  -H ${quoted(`${name}: ${value}`)} \\`),
    "  --data-binary @- <<'JSON'",
    JSON.stringify(request, null, 2),
    'JSON\n',
  ].join('\n');
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
