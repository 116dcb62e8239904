import { getDefaultRegistry, type ThemeProps } from '@rjsf/core';
import {
  ADDITIONAL_PROPERTY_FLAG,
  errorId,
  type ArrayFieldItemTemplateProps,
  type BaseInputTemplateProps,
  type FieldPathId,
  type FieldTemplateProps,
  type IconButtonProps,
  type OptionalDataControlsTemplateProps,
  type WidgetProps,
} from '@rjsf/utils';
import { use, type ReactNode } from 'react';
import { Wording } from '../content/wording.js';
import { NumberField } from './number-field.js';
import { Invalid, Problems } from './problems.js';

const { BaseInputTemplate } = getDefaultRegistry().templates;

function pointerOf({ path }: FieldPathId): string {
  return path.map((key) => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

function Field(props: FieldTemplateProps): ReactNode {
  const { id, label, children, description, required, schema, fieldPathId, registry } = props;
  const pointer = pointerOf(fieldPathId);
  // Problems with the whole value are listed above the form.
  const problems = use(Problems).filter((problem) => pointer && problem.pointer === pointer);
  const labelled = props.displayLabel || schema.type === 'boolean';
  const field = (
    <div className="field">
      {labelled && (
        <label id={`${id}__label`} htmlFor={id} className={required ? 'required' : undefined}>
          {use(Wording).name(label || 'value')}
        </label>
      )}
      <Invalid value={problems.length > 0}>{children}</Invalid>
      {problems.length > 0 && (
        <p id={errorId(fieldPathId)} className="field-error">
          {problems.map(({ message }) => message).join('; ')}
        </p>
      )}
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

/** Unlike a checkbox, this has a third state: not answered. */
function YesOrNo({ id, value, required, onChange }: WidgetProps): ReactNode {
  const options = [true, false, ...(required ? [] : [undefined])];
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

function Unsupported(): ReactNode {
  return <p className="hint">This value has no form. Give it in the JSON view.</p>;
}

export const THEME: ThemeProps = {
  fields: { NumberField },
  widgets: { CheckboxWidget: YesOrNo },
  templates: {
    FieldTemplate: Field,
    BaseInputTemplate: Input,
    ArrayFieldItemTemplate: Item,
    OptionalDataControlsTemplate: OptionalControls,
    UnsupportedFieldTemplate: Unsupported,
    ButtonTemplates: { AddButton, RemoveButton, SubmitButton: () => null },
  },
};
