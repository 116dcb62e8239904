import { quote } from '../../wire/errors.js';
import { SIDES, type PublishedSkill, type PublishedVersion } from '../../wire/published-skills.js';
import type { PublishedAgent } from '../read-card.js';
import { SchemaDocument } from '../schema-document.js';
import { declareTypes } from './declare-types.js';
import { block, docComment, Names, valueLiteral } from './source-text.js';

/** A TypeScript module with the types and the `defineSkill` contract of each version of each skill. */
export function generate({ skills }: PublishedAgent): string {
  const names = new Names();
  // In the order of their ids, so that reordering a card's skills changes no name.
  const contracts = skills
    .toSorted((a, b) => (a.id < b.id ? -1 : 1))
    .flatMap((skill) => skill.versions.map((version) => ({ skill, version })));
  const typed = contracts.some(({ version }) => version.input ?? version.output);
  const blocks = [
    '// Written by `nest-a2a generate`. Run it again instead of editing this file.\n' +
      `import { defineSkill${typed ? ', fromJsonSchema' : ''} } from "nest-a2a/client";\n`,
  ];
  for (const { skill, version } of contracts) blocks.push(declareContract(skill, version, names));
  return blocks.join('\n');
}

function declareContract(skill: PublishedSkill, contract: PublishedVersion, names: Names): string {
  const { version = 1 } = contract;
  const name = names.value(version === 1 ? skill.id : `${skill.id} v${version}`);
  const fields = [`id: ${valueLiteral(skill.id)},`, `version: ${version},`];
  let types = '';
  for (const side of SIDES) {
    const schema = contract[side]?.schema;
    if (!schema) continue;
    const type = names.type(`${name} ${side}`);
    const document = new SchemaDocument(schema, `the ${side} of ${quote(skill.id)} v${version}`);
    types += declareTypes(document, type, names);
    fields.push(`${side}: fromJsonSchema<${type}>(${valueLiteral(schema)}),`);
  }
  return `${types}${docComment(skill.description)}export const ${name} = defineSkill(${block(fields)});\n`;
}
