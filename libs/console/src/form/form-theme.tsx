import { getDefaultRegistry, type ThemeProps } from '@rjsf/core';
import {
  ADDITIONAL_PROPERTY_FLAG,
  errorId,
  type ArrayFieldItemTemplateProps,
  type BaseInputTemplateProps,
  type FieldPathId,
  type FieldProps,
  type FieldTemplateProps,
  type IconButtonProps,
  type OptionalDataControlsTemplateProps,
  type RJSFSchema,
  type WidgetProps,
} from '@rjsf/utils';
import { use, useEffect, type ReactNode } from 'react';
import type { JsonValue } from '../../../a2a/src/wire/json.js';
import { Wording } from '../content/wording.js';
import { MUST_CHOOSE } from './form-schema.js';
import { JsonField } from './json-field.js';
import { NumberField } from './number-field.js';
import { Invalid, Problems } from './problems.js';
import { readNumber } from './read-number.js';

const { BaseInputTemplate } = getDefaultRegistry().templates;
const LibrarySelect = getDefaultRegistry().widgets.SelectWidget!;

function pointerOf({ path }: FieldPathId): string {
  return path.map((key) => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** What a field shows has to be what it sends, also where its data came as JSON with another type. */
function asShown(value: unknown, { type }: RJSFSchema): unknown {
  if (type === 'string' && (typeof value === 'number' || typeof value === 'boolean')) return String(value);
  if (typeof value !== 'string') return value;
  return type === 'number' || type === 'integer' ? (readNumber(value).value ?? value) : value;
}

function Field(props: FieldTemplateProps): ReactNode {
  const { id, label, children, description, required, schema, fieldPathId, registry } = props;
  const pointer = pointerOf(fieldPathId);
  // Problems with the whole value are listed above the form.
  const problems = use(Problems).filter((problem) => pointer && problem.pointer === pointer);
  const labelled = props.displayLabel || schema.type === 'boolean';
  const value: unknown = props.formData;
  const shown = asShown(value, schema);
  useEffect(() => {
    if (!Object.is(shown, value)) props.onChange(shown, fieldPathId.path);
  }, [value, shown]);
  const mustChoose = MUST_CHOOSE in schema;
  const demandChoice = (element: HTMLElement | null): void => {
    const input = element?.querySelector<HTMLInputElement>('input, select');
    input?.setCustomValidity(value === undefined ? 'Choose an answer.' : '');
  };
  // Any other field shows its default in place of a value.
  const hidesDefault = value === undefined && !!schema.default && typeof schema.default === 'object';
  const field = (
    <div className="field" ref={mustChoose ? demandChoice : undefined}>
      {labelled && (
        <label id={`${id}__label`} htmlFor={id} className={required || mustChoose ? 'required' : undefined}>
          {use(Wording).name(label || 'value')}
        </label>
      )}
      <Invalid value={problems.length > 0}>{children}</Invalid>
      {problems.length > 0 && (
        <p id={errorId(fieldPathId)} className="field-error">
          {problems.map(({ message }) => message).join('; ')}
        </p>
      )}
      {hidesDefault && <p className="hint">If left empty: {JSON.stringify(schema.default)}</p>}
      {labelled && description}
    </div>
  );
  if (!(ADDITIONAL_PROPERTY_FLAG in schema)) return field;
  const { RemoveButton } = registry.templates.ButtonTemplates;
  return (
    <div className="item entry">
      <input key={label} aria-label="Property name" defaultValue={label} onBlur={props.onKeyRenameBlur} />
      {field}
      <RemoveButton onClick={props.onRemoveProperty} registry={registry} />
    </div>
  );
}

function Input(props: BaseInputTemplateProps): ReactNode {
  const fallback: unknown = props.schema.default;
  const placeholder = typeof fallback === 'string' ? fallback : JSON.stringify(fallback);
  return (
    <BaseInputTemplate {...props} placeholder={placeholder} aria-invalid={use(Invalid)} autoComplete="off" />
  );
}

/** Unlike a checkbox, this has a third state: not answered. Where there is a default, that state would hide it. */
function YesOrNo({ id, value: given, schema, required, onChange }: WidgetProps): ReactNode {
  const fallback = schema.default ?? undefined;
  const value: unknown = given ?? fallback;
  const mayBeUnset = !required && fallback === undefined && !(MUST_CHOOSE in schema);
  const options = [true, false, ...(mayBeUnset ? [undefined] : [])];
  return (
    <div role="radiogroup" className="segments" aria-labelledby={`${id}__label`} aria-invalid={use(Invalid)}>
      {options.map((option) => (
        <label key={String(option)}>
          <input type="radio" name={id} checked={value === option} onChange={() => onChange(option)} />
          {option === undefined ? 'Not set' : option ? 'Yes' : 'No'}
        </label>
      ))}
    </div>
  );
}

function Select(props: WidgetProps): ReactNode {
  return <LibrarySelect {...props} value={(props.value as unknown) ?? props.schema.default} />;
}

function Item({ children, buttonsProps, registry }: ArrayFieldItemTemplateProps): ReactNode {
  const { RemoveButton } = registry.templates.ButtonTemplates;
  return (
    <div className="item">
      {children}
      {buttonsProps.hasRemove && <RemoveButton onClick={buttonsProps.onRemoveItem} registry={registry} />}
    </div>
  );
}

function AddButton({ id, onClick }: IconButtonProps): ReactNode {
  return (
    <button id={id} type="button" className="small add" onClick={onClick}>
      Add item
    </button>
  );
}

function RemoveButton({ id, onClick }: IconButtonProps): ReactNode {
  return (
    <button id={id} type="button" className="quiet small" aria-label="Remove item" onClick={onClick}>
      ×
    </button>
  );
}

function OptionalControls({ id, onAddClick, onRemoveClick }: OptionalDataControlsTemplateProps): ReactNode {
  return (
    <button id={id} type="button" className="small" onClick={onAddClick ?? onRemoveClick}>
      {onAddClick ? 'Add' : 'Remove'}
    </button>
  );
}

function AnyValue({ fieldPathId, formData, onChange }: FieldProps): ReactNode {
  return (
    <JsonField
      id={fieldPathId.$id}
      aria-invalid={use(Invalid)}
      value={formData as JsonValue | undefined}
      onChange={(value) => onChange(value, fieldPathId.path)}
    />
  );
}

export const THEME: ThemeProps = {
  fields: { NumberField, FallbackField: AnyValue },
  widgets: { CheckboxWidget: YesOrNo, SelectWidget: Select },
  templates: {
    FieldTemplate: Field,
    BaseInputTemplate: Input,
    ArrayFieldItemTemplate: Item,
    OptionalDataControlsTemplate: OptionalControls,
    ButtonTemplates: { AddButton, RemoveButton, SubmitButton: () => null },
  },
};
