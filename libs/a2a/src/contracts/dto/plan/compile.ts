import { refuseAll, SchemaError } from '../../schema-error.js';
import type { Properties } from '../../values/index.js';
import {
  apiSchemaOf,
  checkLibraries,
  classKeywords,
  isDtoClass,
  memberOf,
  type Class,
} from '../metadata/index.js';
import { compileKeywords } from './added-keywords.js';
import { settleDefaults } from './defaults.js';
import { fieldsOf, type RouteValidation } from './fields.js';
import type { Plan } from './plan.js';

const plans = new WeakMap<Class, Plan>();

/** The plan of a class and of every class that it reaches. None is kept unless all are sound. */
export function planFor(root: Class): Plan {
  const known = plans.get(root);
  if (known) return known;
  const compiler = new Compiler(root, undefined);
  const plan = compiler.sound();
  for (const [cls, each] of compiler.made) plans.set(cls, each);
  return plan;
}

/** The plan of a class on a route. The route works, so a property that cannot be understood is left open. */
export function planOnRoute(root: Class, validation: RouteValidation): Plan {
  return new Compiler(root, validation).whatever();
}

class Compiler {
  readonly made = new Map<Class, Plan>();
  private readonly finished: Plan[] = [];
  private readonly mistakes: string[] = [];

  constructor(
    private readonly root: Class,
    private readonly route: RouteValidation | undefined,
  ) {
    checkLibraries();
  }

  sound(): Plan {
    const plan = this.whatever();
    refuseAll(this.mistakes);
    return plan;
  }

  whatever(): Plan {
    const plan = this.planOf(this.root);
    this.finished.forEach(settleDefaults);
    return plan;
  }

  private planOf(cls: Class): Plan {
    const existing = this.made.get(cls) ?? (this.route ? undefined : plans.get(cls));
    if (existing) return existing;
    const keywords = { ...apiSchemaOf(cls).notes, ...classKeywords(cls) };
    const plan: Plan = {
      cls,
      create: creatorOf(cls),
      fields: [],
      placeholders: [],
      generated: [],
      hasSetters: false,
      declared: { keywords: {}, check: undefined },
    };
    this.made.set(cls, plan);
    const fields = fieldsOf(cls, {
      // A pipe strips a nested object only where it validates it.
      route: this.route && {
        ...this.route,
        whitelist: this.route.whitelist && (cls === this.root || isDtoClass(cls)),
      },
      planOf: (nested) => this.planOf(nested),
      attempt: (work) => this.attempt(work),
    });
    plan.fields = fields;
    plan.declared = this.attempt(() => compileKeywords(keywords, cls.name, fields)) ?? plan.declared;
    plan.hasSetters = fields.some(
      ({ property }) => memberOf(cls.prototype as object, property)?.set !== undefined,
    );
    this.finished.push(plan);
    return plan;
  }

  private attempt<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof SchemaError)) throw error;
      this.mistakes.push(error.message);
      return undefined;
    }
  }
}

/** A constructor that needs its arguments is left out. */
function creatorOf(cls: Class): () => Properties {
  try {
    new cls();
    return () => new cls() as Properties;
  } catch {
    return () => Object.create(cls.prototype as object) as Properties;
  }
}
