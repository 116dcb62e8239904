export {
  NestInternals,
  routeArguments,
  takeGuards,
  unbuiltEnhancer,
  type Enhanced,
  type Target,
} from './nest-internals.js';
export { SerializerWatch, type Serialized } from './serializer-watch.js';
export { StandInReply, standInRequest } from './stand-ins.js';
