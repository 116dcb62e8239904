/** The indexes that format 2 adds. Each is partial, so a task pays only for those that it can be found by. */
export function format2Indexes(p: string): string {
  const listing = 'state, agent_id, updated_at, id';
  return `
CREATE INDEX IF NOT EXISTS ${p}tasks_by_alarm ON ${p}heads (agent_id, alarm_at) WHERE alarm_at IS NOT NULL;
CREATE INDEX ${p}tasks_by_tenant ON ${p}heads (tenant_key, ${listing}) WHERE tenant_key IS NOT NULL;
CREATE INDEX ${p}tasks_by_answerer ON ${p}heads (answered_by, ${listing}) WHERE answered_by IS NOT NULL;
CREATE INDEX ${p}tasks_by_tenant_inbox ON ${p}heads (tenant_key, answered_by, ${listing})
  WHERE tenant_key IS NOT NULL AND answered_by IS NOT NULL;
CREATE INDEX ${p}tasks_by_attention ON ${p}heads (attention, ${listing}) WHERE attention IS NOT NULL;
CREATE INDEX ${p}tasks_by_tenant_needs ON ${p}heads (tenant_key, attention, ${listing})
  WHERE tenant_key IS NOT NULL AND attention IS NOT NULL;
CREATE INDEX ${p}assignees_by_task ON ${p}assignees (task_id);`;
}
