import fc from 'fast-check';
import { AllowList } from './allow-list.js';

describe("the allow list's 'public'", () => {
  const list = new AllowList(['public']);

  it.each([
    '8.8.8.8',
    '93.184.216.34',
    '172.32.0.1',
    '100.128.0.1',
    '2606:4700::1111',
    '2a00:1450:4001::200e',
  ])('holds %s', (address) => expect(list.hasAddress(address)).toBe(true));

  it.each(
    Object.entries({
      private: [
        '10.0.0.1',
        '172.16.0.1',
        '172.31.255.255',
        '192.168.1.1',
        '100.64.0.1',
        'fc00::1',
        'fd12::1',
      ],
      loopback: ['127.0.0.1', '127.255.255.254', '::1', '0:0:0:0:0:0:0:1'],
      unspecified: ['0.0.0.0', '0.1.2.3', '::'],
      'link-local': ['169.254.0.1', '169.254.255.254', 'fe80::1', 'fe80::1%eth0', 'fec0::1'],
      multicast: ['224.0.0.1', '255.255.255.255', 'ff02::1'],
      reserved: ['192.0.0.1', '192.0.2.1', '198.18.0.1', '240.0.0.1', '2001:db8::1', '100::1', '4000::1'],
      'IPv4-in-IPv6': [
        '::ffff:127.0.0.1',
        '::ffff:a00:1',
        '::ffff:8.8.8.8',
        '::10.0.0.1',
        '::ffff:0:10.0.0.1',

        '64:ff9b::10.0.0.1',
        '64:ff9b:1::a00:1',
        '2002:a00:1::',
        '2001:0:a00:1::1',
        '2606:4700::5efe:10.0.0.1',
      ],
      malformed: ['', 'localhost', '010.8.8.8', '134744072'],
    }),
  )('holds no %s address', (_, addresses) => {
    expect(addresses.filter((address) => list.hasAddress(address))).toEqual([]);
  });

  it('holds no IPv6 form of any IPv4 address', () => {
    fc.assert(
      fc.property(fc.ipV4(), fc.constantFrom('::', '::ffff:', '::ffff:0:', '64:ff9b::'), (ip, prefix) => {
        return !list.hasAddress(prefix + ip);
      }),
      { seed: 1 },
    );
  });
});

describe('an allow list', () => {
  it('holds the ranges and addresses that it names, and no others', () => {
    const list = new AllowList(['10.1.0.0/16', '192.168.0.7', 'fd00::/8']);
    const held = ['10.1.255.1', '::ffff:10.1.0.1', '192.168.0.7', 'fd00::5'];
    const others = ['10.2.0.1', '::10.1.0.1', '192.168.0.8', 'fc00::5', '8.8.8.8'];
    expect([...held, ...others].filter((address) => list.hasAddress(address))).toEqual(held);
  });

  it('matches a name whole, in any letter case or script', () => {
    const list = new AllowList(['Hooks.Example.test', 'bücher.test']);
    const held = ['hooks.example.test', 'hooks.example.test.', 'xn--bcher-kva.test'];
    const others = ['a.hooks.example.test', 'hooks.example.test.other.test', 'example.test'];
    expect([...held, ...others].filter((name) => list.hasName(name))).toEqual(held);
  });

  it.each([
    '',
    '*',
    '*.a.test',
    'https://a.test',
    'a.test:8080',
    'a.test/hook',
    '10.0.0.0/33',
    '10/8',
    '127.1',
  ])('refuses the entry %j and says what to write', (entry) =>
    expect(() => new AllowList([entry])).toThrow(/outbound\.allow.*CIDR range/),
  );
});
