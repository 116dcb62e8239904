// All that reaches into Nest beyond its documented API is in this folder. It holds for Nest 11 and 12.
export { rawOf, shareProviders, Visit, type Arrival } from './app-server.js';
export type { HttpPlatform, HttpRoute } from './http-routes.js';
export type { Enhanced } from './machinery.js';
export {
  hiddenField,
  holdersOf,
  listedOn,
  parameterTypes,
  passesThrough,
  routeArguments,
  SKILL,
  takeGuards,
  unbuiltEnhancer,
  type RouteArgument,
  type Target,
} from './metadata.js';
export { NestInternals, type ClsService } from './nest-internals.js';
export { markRejectedByPipes, readPipes, validationErrors, type PipeFacts } from './pipes.js';
export { SerializerWatch, serializesWith, type Serialized } from './serializer-watch.js';
export { giveSseSignal, StandInReply } from './stand-ins.js';
export { uploadFieldsOf } from './uploads.js';
