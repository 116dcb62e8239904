import { setTimeout as delay } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import { AgentSkill, content, CurrentTask, DataPart, TaskContext, TaskFailedException } from 'nest-a2a';
import { fromJsonSchema } from 'nest-a2a/client';
import { z } from 'zod';

const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';
const SILENCE = 'UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA=';

const image = { name: 'pixel.png', mediaType: 'image/png', bytes: Buffer.from(PIXEL, 'base64') };
const note = { name: 'note.txt', mediaType: 'text/plain', bytes: Buffer.from('A note.') };

const Name = z.object({ name: z.string() });
const Confirmation = z.object({ ok: z.boolean() });
const Consent = z.object({ confirm: z.boolean() });
const Delay = z.object({ seconds: z.number(), label: z.string().optional() });

/** Long enough for a client of the tasks extension to get a handle. */
const work = (task: TaskContext) => task.step('work', () => delay(900));

const text = { type: 'string' };
const Contact = fromJsonSchema({
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { address: { $anchor: 'addressDef', type: 'object', properties: { street: text, city: text } } },
  properties: {
    name: text,
    address: { $ref: '#/$defs/address' },
    contactMethod: { type: 'string', enum: ['phone', 'email'] },
    phone: text,
    email: text,
  },
  allOf: [{ anyOf: [{ required: ['phone'] }, { required: ['email'] }] }],
  if: { properties: { contactMethod: { const: 'phone' } }, required: ['contactMethod'] },
  // oxlint-disable-next-line unicorn/no-thenable -- It is a keyword of JSON Schema.
  then: { required: ['phone'] },
  else: { required: ['email'] },
  additionalProperties: false,
});
const Regional = fromJsonSchema({
  type: 'object',
  properties: { region: { type: 'string', 'x-mcp-header': 'Region' } },
  required: ['region'],
});

/** The tools that the MCP conformance suite calls, under the names that it fixes. */
@Controller()
export class McpConformanceSkills {
  @AgentSkill({ id: 'test_simple_text', description: 'Gives text.' })
  text() {
    return 'Some text.';
  }

  @AgentSkill({ id: 'test_image_content', description: 'Gives an image.' })
  image() {
    return content({ files: [image] });
  }

  @AgentSkill({ id: 'test_audio_content', description: 'Gives a sound.' })
  audio() {
    const bytes = Buffer.from(SILENCE, 'base64');
    return content({ files: [{ name: 'silence.wav', mediaType: 'audio/wav', bytes }] });
  }

  @AgentSkill({ id: 'test_embedded_resource', description: 'Gives a file.' })
  file() {
    return content({ files: [note] });
  }

  @AgentSkill({ id: 'test_multiple_content_types', description: 'Gives text, an image and a file.' })
  mixed() {
    return content({ text: 'Some text.', files: [image, note] });
  }

  @AgentSkill({ id: 'test_error_handling', description: 'Fails.' })
  fail() {
    throw new TaskFailedException('It always does.');
  }

  @AgentSkill({ id: 'test_tool_with_progress', description: 'Reports its progress.' })
  async progress(@CurrentTask() task: TaskContext) {
    for (const percent of [0, 50, 100]) await task.progress(`${percent}%`);
    return 'Done.';
  }

  @AgentSkill({ id: 'json_schema_2020_12_tool', description: 'Has a rich schema.' })
  contact(@DataPart(Contact) _contact: unknown) {
    return 'Noted.';
  }

  @AgentSkill({ id: 'test_custom_headers', description: 'Has an argument that is a header too.' })
  regional(@DataPart(Regional) _input: unknown) {
    return 'Served.';
  }

  @AgentSkill({ id: 'test_input_required_result_elicitation', description: 'Asks for a name.' })
  async greet(@CurrentTask() task: TaskContext) {
    return `Hello, ${(await task.ask('Your name?', Name, { key: 'user_name' })).name}.`;
  }

  @AgentSkill({ id: 'test_input_required_result_multi_round', description: 'Asks twice.' })
  async twice(@CurrentTask() task: TaskContext) {
    const { name } = await task.ask('Your name?', Name);
    const { color } = await task.ask('Your colour?', z.object({ color: z.string() }));
    return `${name} likes ${color}.`;
  }

  @AgentSkill({ id: 'test_input_required_result_request_state', description: 'Asks for a yes.' })
  confirm(@CurrentTask() task: TaskContext) {
    return task.ask('Go on?', Confirmation);
  }

  @AgentSkill({ id: 'test_input_required_result_tampered_state', description: 'Asks for a yes.' })
  tampered(@CurrentTask() task: TaskContext) {
    return this.confirm(task);
  }

  @AgentSkill({ id: 'test_input_required_result_capabilities', description: 'Asks for a yes.' })
  capabilities(@CurrentTask() task: TaskContext) {
    return this.confirm(task);
  }

  @AgentSkill({ id: 'test_streaming_elicitation', description: 'Reports its progress, and asks.' })
  async streaming(@CurrentTask() task: TaskContext) {
    await task.progress('Begun.');
    return this.confirm(task);
  }

  @AgentSkill({ id: 'test_logging_tool', description: 'Gives text, and no log.' })
  quiet() {
    return this.text();
  }

  @AgentSkill({ id: 'greet', description: 'Answers at once.' })
  hello(@DataPart(Name) { name }: z.infer<typeof Name>) {
    return `Hello, ${name}!`;
  }

  @AgentSkill({ id: 'slow_compute', description: 'Takes its time.' })
  async slow(@DataPart(Delay) { seconds }: z.infer<typeof Delay>, @CurrentTask() task: TaskContext) {
    await delay(seconds * 1000, undefined, { signal: task.signal });
    return 'Computed.';
  }

  @AgentSkill({ id: 'failing_job', description: 'Works, and fails.' })
  async failing(@CurrentTask() task: TaskContext) {
    await work(task);
    this.fail();
  }

  @AgentSkill({ id: 'protocol_error_job', description: 'Works, and has a fault.' })
  async faulty(@CurrentTask() task: TaskContext) {
    await work(task);
    throw new Error('It always does.');
  }

  @AgentSkill({ id: 'confirm_delete', description: 'Works, and then asks.' })
  async remove(
    @DataPart(z.object({ filename: z.string() })) _file: unknown,
    @CurrentTask() task: TaskContext,
  ) {
    await work(task);
    return task.ask('Delete it?', Consent);
  }

  @AgentSkill({ id: 'multi_input', description: 'Works, and then asks with two forms.' })
  async both(@CurrentTask() task: TaskContext) {
    await work(task);
    return task.ask('Who, and may we?', z.object({ who: Name, consent: Consent }));
  }

  @AgentSkill({ id: 'test_tool_with_task', description: 'Asks, and then works.' })
  async askFirst(@CurrentTask() task: TaskContext) {
    const greeting = await this.greet(task);
    await work(task);
    return greeting;
  }
}
