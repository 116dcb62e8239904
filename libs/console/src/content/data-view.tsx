import { use, useState, type ReactNode } from 'react';
import { isJsonObject, type JsonObject, type JsonValue } from '../../../a2a/src/wire/json.js';
import { Wording } from './wording.js';

const PAGE = 100;
const MAX_COLUMNS = 12;
const OPEN_DEPTH = 2;

/** JSON for reading: a list of objects as a table, anything else as a tree. */
export function DataView({ value, depth = 0 }: { value: JsonValue; depth?: number }): ReactNode {
  const [limit, setLimit] = useState(PAGE);
  const wording = use(Wording);
  if (typeof value === 'boolean') return <span className="value boolean">{wording.flag(value)}</span>;
  if (!isBranch(value)) {
    return (
      <span className={`value ${typeof value}`}>
        {typeof value === 'string' && value ? value : JSON.stringify(value)}
      </span>
    );
  }
  const entries = Object.entries(value);
  const rows = Array.isArray(value) && value.every(isJsonObject) ? value.slice(0, limit) : [];
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  return (
    <>
      {columns.length > 0 && columns.length <= MAX_COLUMNS ? (
        <Table rows={rows} columns={columns} />
      ) : (
        <div className="tree">
          {entries.slice(0, limit).map(([key, child]) =>
            isBranch(child) ? (
              <Fold key={key} name={key} value={child} depth={depth + 1} />
            ) : (
              <div key={key} className="leaf">
                <Key name={key} />
                <DataView value={child} />
              </div>
            ),
          )}
        </div>
      )}
      {entries.length > limit && (
        <button type="button" className="small" onClick={() => setLimit(limit * 4)}>
          Show more ({limit} of {entries.length})
        </button>
      )}
    </>
  );
}

function Key({ name }: { name: string }): ReactNode {
  return <span className="key">{use(Wording).name(name)}</span>;
}

function Table({ rows, columns }: { rows: JsonObject[]; columns: string[] }): ReactNode {
  return (
    <div className="table" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                <Key name={column} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map((column) => (
                <td key={column}>
                  {Object.hasOwn(row, column) && <DataView value={row[column] ?? null} depth={OPEN_DEPTH} />}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Draws its content only while open, so a large value costs nothing until it is looked at. */
function Fold({
  name,
  value,
  depth,
}: {
  name: string;
  value: JsonObject | JsonValue[];
  depth: number;
}): ReactNode {
  const [open, setOpen] = useState(depth <= OPEN_DEPTH);
  const size = Object.keys(value).length;
  return (
    <details open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <Key name={name} /> <span className="hint">{Array.isArray(value) ? `[${size}]` : `{${size}}`}</span>
      </summary>
      {open && <DataView value={value} depth={depth} />}
    </details>
  );
}

function isBranch(value: JsonValue): value is JsonObject | JsonValue[] {
  return typeof value === 'object' && value !== null && Object.keys(value).length > 0;
}
