import { modelRouter } from '../../model.js';
import { evaluate } from './evaluate.js';

const router = modelRouter();
if (!router) throw new Error('Set MODEL and MODEL_URL to the model to evaluate.');
await evaluate(router, console.log);
