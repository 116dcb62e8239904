import {
  Body,
  Controller,
  createParamDecorator,
  DefaultValuePipe,
  Delete,
  Get,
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
  UnauthorizedException,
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
import { ApiOperation, ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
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
  return { method, path: url.split('?')[0], params: { ...params }, query: { ...query } };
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
  coupon(@Body(new ValidationPipe({ groups: ['create'] })) body: CouponDto, @Line1() line: object) {
    return called(body, body, line);
  }

  @Delete(':code')
  @RouteSkill({ description: 'Ends a coupon.' })
  end(@Param() params: object) {
    return called(undefined, { ...params });
  }
}

function authenticate(request: any, response: any, next: () => void): void {
  request.account = request.headers['x-user'];
  if (request.account) return next();
  response.statusCode = 401;
  response.end('Sign in first.');
}

@Injectable()
class Authenticate {
  use(request: any, _response: unknown, next: () => void): void {
    request.account = request.headers['x-user'];
    if (!request.account) throw new UnauthorizedException('Sign in first.');
    next();
  }
}

@Module({ controllers: [OrdersController, CouponsController] })
export class ShopModule {
  configure(consumer: MiddlewareConsumer): void {
    consumer.apply(authenticate).forRoutes(OrdersController);
    consumer.apply(Authenticate).forRoutes(CouponsController);
  }
}

export function configureShop(app: INestApplication): void {
  app.setGlobalPrefix('api');
  app.enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
  app.useGlobalPipes(new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }));
}
