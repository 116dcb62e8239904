export { grpcBinding, type GrpcBindingOptions } from './grpc-binding.js';
