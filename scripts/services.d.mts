export interface Service {
  url: string;
  log(): string;
  start(): Promise<void>;
  halt(): Promise<void>;
  restart(): Promise<void>;
  freeze(): void;
  thaw(): void;
  stop(): Promise<void>;
}

export function freePort(): Promise<number>;
export function postgresProgram(name: string): string;
export function startPostgres(settings?: Record<string, string | number>): Promise<Service>;
export function startRedis(): Promise<Service>;
export function startPgBouncer(postgresUrl: string): Promise<Service>;

export interface S3Service extends Service {
  bucket: string;
  config: {
    endpoint: string;
    region: string;
    forcePathStyle: boolean;
    credentials: { accessKeyId: string; secretAccessKey: string };
  };
}
export function startS3(): Promise<S3Service>;
