import {
  Body,
  Controller,
  createParamDecorator,
  DefaultValuePipe,
  Delete,
  Get,
  Headers,
  Injectable,
  Module,
  Param,
  ParseArrayPipe,
  ParseBoolPipe,
  ParseEnumPipe,
  ParseIntPipe,
  Patch,
  Post,
  Put,
  Query,
  Res,
  UploadedFile,
  UnauthorizedException,
  ForbiddenException,
  UseGuards,
  UseInterceptors,
  ValidationPipe,
  Version,
  VersioningType,
  type CallHandler,
  type CanActivate,
  type ExecutionContext,
  type INestApplication,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { FileInterceptor } from '@nestjs/platform-express';
import { FileInterceptor as FastifyFileInterceptor } from '@nestjs/platform-fastify';
import { ApiHeader, ApiOperation, ApiProperty, ApiPropertyOptional, ApiQuery } from '@nestjs/swagger';
import { Transform, Type } from 'class-transformer';
import {
  IsEmail,
  IsIn,
  IsInt,
  IsOptional,
  IsString,
  Max,
  Min,
  MinLength,
  ValidateNested,
} from 'class-validator';
import { RouteSkill } from 'nest-a2a';
import { map } from 'rxjs';
import type { AppSetup } from './app.js';

// An API as people write one, with no thought of A2A but for `@RouteSkill`.

/** The arguments of each call of a handler, with their classes. */
export const calls: unknown[] = [];

function called<T>(result: T, ...args: unknown[]): T {
  calls.push(args.map((value) => ({ value, class: (value as object | undefined)?.constructor?.name })));
  return result;
}

export class RefundDto {
  @IsString()
  @MinLength(2)
  @Transform(({ value }) => (typeof value === 'string' ? `${value.trim()}!` : value))
  reason!: string;
  @ApiPropertyOptional({ description: 'In CENTS' }) @IsOptional() @IsInt() @Min(1) amountCents?: number;
}

class OrderQuery {
  @IsOptional() @IsIn(['open', 'paid']) status?: string;
  @IsOptional() @Type(() => Number) @IsInt() @Max(50) limit: number = 10;
  @IsOptional() @IsString({ each: true }) tags?: string[];
  @IsOptional() @IsString() owner?: string;
}

class Line {
  @IsString() sku!: string;
  @IsInt() @Min(1) quantity!: number;
}

class CouponDto {
  @IsOptional({ groups: ['update'] }) @IsString({ always: true }) code!: string;
  @IsOptional({ always: true }) @ValidateNested({ always: true }) @Type(() => Line) line?: Line;
}

class Customer {
  id = 7;
  name = 'Ana';
  @ApiProperty() @IsEmail() email = '';
  since = new Date(0);
}

enum Speed {
  Slow = 'slow',
  Fast = 'fast',
}

const requestOf = (context: ExecutionContext) => context.switchToHttp().getRequest();
const userOf = (request: any): string => (request.raw ?? request).account;
const Account = createParamDecorator((_, context) => userOf(requestOf(context)));
const Line1 = createParamDecorator((_, context) => {
  const { method, url, params, query } = requestOf(context);
  return { method, path: url.split('?')[0], params: { ...params }, query: Object.keys(query).sort() };
});

@Injectable()
class Identifies implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = requestOf(context);
    request.user = userOf(request) ? { id: userOf(request) } : undefined;
    return true;
  }
}

/** Ana has the odd orders and Ben the even ones. */
class OwnsOrder implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = requestOf(context);
    return userOf(request) === (Number(request.params.id) % 2 === 0 ? 'ben' : 'ana');
  }
}

class SmallRefunds implements CanActivate {
  canActivate = (context: ExecutionContext) => !(requestOf(context).body.amountCents > 10_000);
}

class OwnListOnly implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = requestOf(context);
    return [undefined, userOf(request)].includes(request.query.owner);
  }
}

class OwnShop implements CanActivate {
  canActivate = (context: ExecutionContext) =>
    requestOf(context).params.shop.startsWith(userOf(requestOf(context))[0]);
}

class Envelope {
  intercept(context: ExecutionContext, next: CallHandler) {
    return next
      .handle()
      .pipe(map((data) => ({ status: context.switchToHttp().getResponse().statusCode, data })));
  }
}

@Controller('orders')
@UseGuards(Identifies)
export class OrdersController {
  @Get()
  @UseGuards(OwnListOnly)
  @RouteSkill({ description: 'Lists orders.' })
  list(@Query() query: OrderQuery, @Account() account: string, @Line1() line: object) {
    return called([{ query, account }], query, account, line);
  }

  @Get('export')
  exportAll() {
    return 'everything';
  }

  @Get(':id')
  @Version('2')
  @UseGuards(OwnsOrder)
  @RouteSkill({ description: 'Shows an order.' })
  show(
    @Param('id', ParseIntPipe) id: number,
    @Query('full', new DefaultValuePipe(false), ParseBoolPipe) full: boolean,
    @Query('speed', new ParseEnumPipe(Speed, { optional: true })) speed: Speed,
    @Line1() line: object,
  ) {
    return called(new Customer(), id, full, speed, line);
  }

  @Post(':id/refund')
  @UseGuards(OwnsOrder, SmallRefunds)
  @UseInterceptors(Envelope)
  @ApiOperation({ summary: 'Refunds an order.' })
  @RouteSkill()
  refund(@Param('id', ParseIntPipe) id: number, @Body() body: RefundDto) {
    return called({ id, reason: body.reason, refunded: body.amountCents ?? 25_000 }, id, body);
  }

  @Put(':id/lines')
  @UseGuards(OwnsOrder)
  @RouteSkill({ description: 'Replaces the lines.' })
  lines(@Param('id') id: string, @Body(new ParseArrayPipe({ items: Line })) lines: Line[]) {
    return called({ count: lines.length }, id, lines);
  }

  @Patch(':id')
  @UseGuards(OwnsOrder)
  @RouteSkill({ description: 'Adds a note.' })
  note(@Body('note') note: string, @Body('id') id: number, @Query('notify') notify: string) {
    return called({ note, id, notify }, note, id, notify);
  }
}

@Controller('shops/:shop/coupons')
@UseGuards(Identifies, OwnShop)
export class CouponsController {
  @Post()
  @RouteSkill({ description: 'Makes a coupon.' })
  coupon(@Body(new ValidationPipe({ groups: ['create'] })) body: CouponDto) {
    return called(body, body);
  }

  @Delete(':code')
  @RouteSkill({ description: 'Ends a coupon.' })
  end(@Param() params: object) {
    return called(undefined, { ...params });
  }
}

class Member {
  @IsInt() id!: number;
}

class Caption {
  @IsOptional() @IsString() caption?: string;
}

function teamsController(isFastify: boolean) {
  @Controller('teams')
  @UseGuards(Identifies)
  class TeamsController {
    @Post(':id/members')
    @RouteSkill({ description: 'Adds a member.' })
    join(@Param('id', ParseIntPipe) team: number, @Body() member: Member, @Res() response: any) {
      response.status(201).send(called({ team, user: member.id }, team, member));
    }

    @Delete('many/:ids')
    @ApiQuery({ name: 'tags', type: [String], explode: false, required: false })
    @ApiHeader({ name: 'If-Match', required: true })
    @RouteSkill({ description: 'Disbands teams.' })
    disband(
      @Param('ids', new ParseArrayPipe({ items: Number })) ids: number[],
      @Query('tags') tags: string,
      @Headers('if-match') version: string,
    ) {
      return called({ ids, tags, version }, ids, tags, version);
    }

    @Put(':id/logo')
    @UseInterceptors(isFastify ? FastifyFileInterceptor('file') : FileInterceptor('logo'))
    @RouteSkill({ description: 'Sets the logo.' })
    logo(@UploadedFile() file: any, @Body() body: Caption) {
      const seen = file && { name: file.originalname, type: file.mimetype, hex: file.buffer.toString('hex') };
      return called({ ...seen, caption: body.caption }, seen, body);
    }
  }
  return TeamsController;
}

/** Signs the user in, and lets only Ana delete. Gives the status of a refusal. */
function judge(raw: any): number | undefined {
  raw.account = raw.headers['x-user'];
  return !raw.account ? 401 : raw.method === 'DELETE' && raw.account !== 'ana' ? 403 : undefined;
}

function authenticate(request: any, response: any, next: () => void): void {
  const status = judge(request);
  if (status) response.writeHead(status).end('Not you.');
  else next();
}

async function hook(request: any): Promise<void> {
  const status = judge(request.raw ?? request);
  if (status) throw status === 401 ? new UnauthorizedException() : new ForbiddenException();
}

@Injectable()
class Authenticate {
  async use(request: any, _response: unknown, next: () => void): Promise<void> {
    await hook(request);
    next();
  }
}

const isShop = (url: string) => /^\/api\/v\d\//.test(url);

interface Protection {
  bind?: (consumer: MiddlewareConsumer, controllers: any[]) => unknown;
  configure?: (app: INestApplication, fastify: any) => unknown;
  only?: AppSetup['adapter'];
}

/** Where an app may put that check. */
export const PROTECTIONS: Record<string, Protection> = {
  'middleware on its controllers': {
    bind: (consumer, all) => consumer.apply(Authenticate).forRoutes(...all),
  },
  'middleware under the global prefix': {
    bind: (consumer) => consumer.apply(authenticate).forRoutes('{*path}'),
  },
  'app.use with a path': {
    configure: (app) => app.use('/api/v1', authenticate).use('/api/v2', authenticate),
  },
  'app.use with a regular expression': {
    only: 'express',
    configure: (app) => app.use(/^\/api\/v\d/, authenticate),
  },
  'middleware for every path that reads the URL': {
    configure: (app) =>
      app.use((request: any, response: any, next: () => void) =>
        isShop(request.originalUrl) ? authenticate(request, response, next) : next(),
      ),
  },
  'a global guard': {
    configure: (app) =>
      app.useGlobalGuards({ canActivate: (context) => hook(requestOf(context)).then(() => true) }),
  },
  'an onRequest hook': {
    only: 'fastify',
    configure: (_, fastify) =>
      fastify.addHook('onRequest', async (request: any) => (isShop(request.url) ? hook(request) : undefined)),
  },
  'an onRoute hook': {
    only: 'fastify',
    configure: (_, fastify) =>
      fastify.addHook('onRoute', (route: any) => isShop(route.url) && (route.preHandler = hook)),
  },
};

export function shop(adapter: AppSetup['adapter'], { bind, configure }: Protection): AppSetup {
  const controllers = [OrdersController, CouponsController, teamsController(adapter === 'fastify')];
  @Module({ controllers })
  class ShopModule {
    configure(consumer: MiddlewareConsumer): void {
      bind?.(consumer, controllers);
    }
  }
  return {
    adapter,
    imports: [ShopModule],
    configure(app) {
      app.setGlobalPrefix('api');
      app.enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
      app.useGlobalPipes(
        new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }),
      );
      configure?.(app, app.getHttpAdapter().getInstance());
    },
  };
}
