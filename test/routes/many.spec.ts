import { Body, Controller, Post } from '@nestjs/common';
import { IsString } from 'class-validator';
import { partsToText, RouteSkill } from 'nest-a2a';
import { startApp } from '../support/app.js';

class Note {
  @IsString() title!: string;
  @IsString() text!: string;
}

function controllerOf(index: number) {
  @Controller(`shelves/${index}`)
  class Shelf {
    @Post()
    @RouteSkill({
      id: `add-note-${index}`,
      description: `Adds a note to the shelf with the number ${index}.`,
    })
    add(@Body() note: Note) {
      return note;
    }
  }
  return Shelf;
}

it.each([
  [3, /add-note-2: Adds[^]*"title"/],
  [100, /add-note-99: Adds a note to the shelf with the number 99\.$/],
  [300, /add-note-298, add-note-299$/],
  [700, /, and more$/],
])(
  'asks "Which skill?" briefly among %i routes, and takes any of them for an answer',
  async (count, words) => {
    const app = await startApp({
      controllers: Array.from({ length: count }, (_, index) => controllerOf(index)),
    });
    try {
      const { id, status } = await app.send('Hello.');
      expect(partsToText(status.message!.parts.slice(0, 1))).toMatch(words);
      expect(JSON.stringify(status).length).toBeLessThan(20_000);
      const done = await app.send(`add-note-${count - 1} {"title":"a","text":"b"}`, { taskId: id });
      expect(done.status.state).toBe('TASK_STATE_COMPLETED');
    } finally {
      await app.close();
    }
  },
);
