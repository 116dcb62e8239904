import { Controller, Inject } from '@nestjs/common';
import { AgentSkill, CurrentTask, Emits, TaskContext, type Content } from 'nest-a2a';
import { runGraph, type RunnableGraph } from 'nest-a2a/langgraph';
import type { Goal } from './planner.js';
import { TRAVEL_GRAPH } from './travel.graph.js';
import { TripBudget } from './trip-budget.dto.js';

@Controller()
export class TravelController {
  constructor(@Inject(TRAVEL_GRAPH) private readonly graph: RunnableGraph) {}

  @AgentSkill({
    id: 'itinerary-summary',
    description: 'Plans a trip, as text to read.',
    examples: ['Plan a weekend in Paris from London.'],
    default: true,
  })
  @Emits('text')
  summary(@CurrentTask() task: TaskContext): Promise<Content> {
    return this.plan(task, 'summary');
  }

  @AgentSkill({
    id: 'file-based-planning',
    description: 'Plans a trip, as a file to save.',
    examples: ['Three days in Rome from Paris, as a file I can download.'],
    outputModes: ['text/plain', 'text/markdown'],
  })
  @Emits('text')
  file(@CurrentTask() task: TaskContext): Promise<Content> {
    return this.plan(task, 'file');
  }

  @AgentSkill({
    id: 'itinerary-export',
    description: 'Plans a trip, as data for another program.',
    examples: ['Two days in Rome from New York, as structured data.'],
    outputModes: ['text/plain', 'application/json'],
  })
  @Emits('text')
  export(@CurrentTask() task: TaskContext): Promise<Content> {
    return this.plan(task, 'data');
  }

  @AgentSkill({
    id: 'trip-budget',
    description: 'Says what a trip costs.',
    examples: ['How much is a week in New York from London?'],
  })
  @Emits('text')
  @Emits('data', TripBudget)
  budget(@CurrentTask() task: TaskContext): Promise<Content> {
    return this.plan(task, 'budget');
  }

  private plan(task: TaskContext, goal: Goal): Promise<Content> {
    return runGraph(this.graph, task, {
      input: async ({ toMessage }) => ({ messages: [await toMessage()], goal }),
      scanTools: ['emit_data_part', 'emit_file_part'],
    });
  }
}
