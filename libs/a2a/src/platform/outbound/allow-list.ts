import { isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import ipaddr from 'ipaddr.js';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

const GLOBAL_UNICAST = ipaddr.parseCIDR('2000::/3');
const HOST_NAME = /^[\w-]+(\.[\w-]+)*$/;

/** The entries of `outbound.allow`. */
export class AllowList {
  private readonly names = new Set<string>();
  private readonly ranges: [Address, number][] = [];
  private readonly anyPublic: boolean;

  constructor(entries: readonly string[]) {
    this.anyPublic = entries.includes('public');
    for (const entry of entries) if (entry !== 'public') this.add(entry);
  }

  /** A listed name is trusted whatever it resolves to. */
  hasName(hostname: string): boolean {
    return this.names.has(withoutRootDot(hostname));
  }

  hasAddress(text: string): boolean {
    return this.listsAddress(text) || (this.anyPublic && isAddress(text) && isPublic(parseAddress(text)));
  }

  /** Whether an entry other than `'public'` covers the address. */
  listsAddress(text: string): boolean {
    if (!isAddress(text)) return false;
    const address = parseAddress(text);
    // A socket to `::ffff:a.b.c.d` reaches `a.b.c.d`.
    const reached =
      address instanceof ipaddr.IPv6 && address.isIPv4MappedAddress() ? address.toIPv4Address() : address;
    return this.ranges.some((range) => reached.kind() === range[0].kind() && reached.match(range));
  }

  /** Whether some address could pass, so that resolving an unlisted name is worth the query. */
  get hasAddresses(): boolean {
    return this.anyPublic || this.ranges.length > 0;
  }

  private add(entry: string): void {
    const [host = '', bits] = entry.split('/');
    const name = withoutRootDot(domainToASCII(entry));
    if (isIP(entry)) {
      this.ranges.push([parseAddress(entry), isIP(entry) === 4 ? 32 : 128]);
    } else if (isIP(host) && ipaddr.isValidCIDR(entry)) {
      this.ranges.push([parseAddress(host), Number(bits)]);
    } else if (!/[/\\:?#@]/.test(entry) && HOST_NAME.test(name) && !isIP(name)) {
      this.names.add(name);
    } else {
      throw new Error(
        `outbound.allow has the entry ${JSON.stringify(entry)}. Write 'public', a host name with no scheme, ` +
          `port or wildcard ('hooks.example.com'), an IP address, or a CIDR range ('10.0.0.0/8').`,
      );
    }
  }
}

function isAddress(text: string): boolean {
  return isIP(text) !== 0 && ipaddr.isValid(text);
}

/** ipaddr.js reads `::a.b.c.d` as `::ffff:a.b.c.d`, which a socket does not, so IPv6 goes through the URL parser first. */
function parseAddress(text: string): Address {
  return ipaddr.parse(
    isIP(text) === 6 ? new URL(`http://[${text.split('%')[0]}]`).hostname.slice(1, -1) : text,
  );
}

/** IPv6 ranges that embed an IPv4 address (6to4, Teredo, NAT64) have names of their own, so they are not `unicast`. */
function isPublic(address: Address): boolean {
  if (address.range() !== 'unicast') return false;
  return address instanceof ipaddr.IPv4 || (address.match(GLOBAL_UNICAST) && !isIsatap(address));
}

/** RFC 5214: an interface id of `0:5efe` or `200:5efe` is followed by an IPv4 address. */
function isIsatap({ parts }: ipaddr.IPv6): boolean {
  return parts[5] === 0x5efe && ((parts[4] ?? 0) & ~0x0300) === 0;
}

function withoutRootDot(hostname: string): string {
  return hostname.replace(/\.$/, '');
}
