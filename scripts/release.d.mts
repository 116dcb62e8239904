export function releaseDirectory(): Promise<string>;
