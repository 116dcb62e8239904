import fc from 'fast-check';
import { readPart } from './part.js';
import type { Part, Task } from '../types.js';
import { legacyTask } from '../legacy/write-json.js';

const read = (value: unknown): Part => readPart(value, 'part');

describe('readPart', () => {
  it.each<[string, unknown, Part]>([
    ['0.3 text', { kind: 'text', text: 'hi' }, { text: 'hi' }],
    ['text marked with type', { type: 'text', text: 'hi' }, { text: 'hi' }],
    ['empty text', { text: '', data: null, url: '' }, { text: '' }],
    [
      'text among nulls',
      { text: 'hi', data: null, file: null, metadata: null, filename: '' },
      { text: 'hi' },
    ],
    ['data beside an empty text', { text: '', data: { a: 1 } }, { data: { a: 1 } }],
    ['null data', { data: null }, { data: null }],
    ['null data whose kind settles it', { kind: 'data', text: '', data: null }, { data: null }],
    ['false as data', { data: false }, { data: false }],
    ['an empty string as data', { data: '' }, { data: '' }],
    ['data that has a key named data', { data: { data: 1 } }, { data: { data: 1 } }],
    ['wrapped data', { data: { value: [1] }, metadata: { data_part_compat: true } }, { data: [1] }],
    ['a value that is not marked as wrapped', { data: { value: [1] } }, { data: { value: [1] } }],
    ['snake_case', { raw: 'aGk', media_type: 'text/plain' }, { raw: 'aGk=', mediaType: 'text/plain' }],
    ['an empty file', { file: { bytes: '', uri: null } }, { raw: '' }],
    ['wrapped base64', { raw: 'aGVs\r\nbG8=\n' }, { raw: 'aGVsbG8=' }],
    [
      'a 0.3 file by URL',
      { kind: 'file', file: { uri: 'gs://b/a', name: 'a.csv', mimeType: 'text/csv' }, metadata: { n: 1 } },
      { url: 'gs://b/a', filename: 'a.csv', mediaType: 'text/csv', metadata: { n: 1 } },
    ],
    [
      'a dataUri',
      { file: { dataUri: 'data:image/png;base64,aGk%3D' } },
      { raw: 'aGk=', mediaType: 'image/png' },
    ],
    ['a data: URL with no type', { url: 'DATA:,hi' }, { raw: 'aGk=', mediaType: 'text/plain' }],
    [
      'a data: URL whose part names the type',
      { url: 'data:application/octet-stream;base64,aGk=', mediaType: 'text/csv' },
      { raw: 'aGk=', mediaType: 'text/csv' },
    ],
    [
      'a data: URL with #, a stray % and a byte that is not UTF-8',
      { url: 'data:text/csv;charset=latin1,#1,5% %E9' },
      { raw: Buffer.from('#1,5% é', 'latin1').toString('base64'), mediaType: 'text/csv;charset=latin1' },
    ],
  ])('reads %s', (_, given, expected) => {
    expect(read(given)).toStrictEqual(expected);
  });

  it.each<[unknown, string]>([
    ['hi', 'part must be an object'],
    [{}, 'part has no content'],
    [{ url: '' }, 'part has no content'],
    [{ kind: 'text', text: null, data: null }, 'part has no content: give it text'],
    [{ file: { name: 'a' } }, 'give it file.bytes or file.uri'],
    [{ text: 'a', data: {} }, 'more than one content (text and data)'],
    [{ file: { bytes: 'aGk=', uri: 'gs://b/a' } }, 'more than one content (bytes and uri)'],
    [{ kind: 'data', text: 'a' }, 'marked as a data part but holds text'],
    [{ kind: 'video', text: 'a' }, 'part.kind must be'],
    [{ text: { a: 1 } }, 'part.text must be a string'],
    [{ raw: 'a' }, 'part.raw is not valid base64'],
    [{ raw: 'aGVs\nb\n' }, 'part.raw is not valid base64'],
    [{ raw: 'aG=k' }, 'part.raw is not valid base64'],
    [{ file: { bytes: 'not base64!' } }, 'part.file.bytes is not valid base64'],
    [{ file: { dataUri: 'gs://b/a' } }, 'part.file.dataUri must be a data: URL'],
    [{ text: 'a', metadata: [] }, 'part.metadata must be an object'],
  ])('refuses %j', (given, message) => {
    expect(() => read(given)).toThrow(message);
  });

  it('gives the same bytes for every way to write a file', () => {
    const property = fc.property(fc.uint8Array(), (array) => {
      const bytes = Buffer.from(array);
      const raw = bytes.toString('base64');
      for (const form of [
        { raw: bytes.toString('base64url') },
        { file: { bytes: raw } },
        { file: { fileWithBytes: raw } },
        { file: { uri: `data:a/b;base64,${raw}` } },
        { url: `data:a/b,${bytes.toString('hex').replace(/../g, '%$&')}` },
      ]) {
        expect(read(form).raw).toBe(raw);
      }
    });
    fc.assert(property, { seed: 1 });
  });

  it('reads back any data, with its media type and metadata, from what 0.3 is sent', () => {
    const property = fc.property(fc.jsonValue(), (data) => {
      const part = { data, mediaType: 'application/a2ui+json', metadata: { n: 1 } } as Part;
      const task: Task = {
        id: 't',
        contextId: 'c',
        status: { state: 'TASK_STATE_COMPLETED' },
        artifacts: [{ artifactId: 'a', parts: [part] }],
      };
      const [written] = (legacyTask(task) as any).artifacts[0].parts;
      expect(Object.prototype.toString.call(written.data)).toBe('[object Object]');
      expect(read(written)).toEqual({ ...part, metadata: { n: 1, mimeType: part.mediaType } });
    });
    fc.assert(property, { seed: 1 });
  });
});
