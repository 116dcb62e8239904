import type { ReactNode } from 'react';
import { sizeInWords } from '../../content/size.js';
import { attach, type Attachment } from './draft.js';

interface Props {
  files: Attachment[];
  accepted: string[];
  onChange: (files: Attachment[]) => void;
}

export function Attachments({ files, accepted, onChange }: Props): ReactNode {
  return (
    <div className="field">
      <div className="drop">
        <input
          type="file"
          multiple
          aria-label="Attach files"
          onChange={({ target }) => {
            onChange([...files.filter(({ sent }) => !sent), ...Array.from(target.files ?? [], attach)]);
            target.value = '';
          }}
        />
        <strong>Choose or drop files</strong>
        {files.some(({ sent }) => sent) && <span className="hint">in place of what was sent</span>}
        {accepted.length > 0 && <span className="hint">{accepted.join(', ')}</span>}
      </div>
      {files.map(({ id, file, mediaType }) => (
        <div key={id} className="file">
          <span className="file-name">
            {file.name} <span className="hint">{sizeInWords(file.size)}</span>
          </span>
          <input
            aria-label={`Media type of ${file.name}`}
            value={mediaType}
            onChange={({ target }) =>
              onChange(
                files.map((other) => (other.id === id ? { ...other, mediaType: target.value } : other)),
              )
            }
          />
          <button
            type="button"
            className="quiet small"
            aria-label={`Remove ${file.name}`}
            onClick={() => onChange(files.filter((other) => other.id !== id))}
          >
            ×
          </button>
        </div>
      ))}
    </div>
  );
}
