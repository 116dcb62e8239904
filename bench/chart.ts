import { figure } from './row.js';

/** A bar chart as SVG, legible on a light or a dark page. */
export function chart(title: string, bars: Record<string, number>): string {
  const entries = Object.entries(bars);
  const longest = Math.max(...Object.values(bars));
  const height = 52 + entries.length * 32;
  const rows = entries.map(([label, value], index) => {
    const [y, width] = [44 + index * 32, Math.round((value / longest) * 400)];
    return [
      `<text x="164" y="${y + 16}" text-anchor="end">${label}</text>`,
      `<rect x="174" y="${y}" width="${width}" height="22" rx="3" fill="${label.startsWith('nest-a2a') ? '#d6234a' : '#8b949e'}"/>`,
      `<text x="${182 + width}" y="${y + 16}">${figure(value)}</text>`,
    ].join('');
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="650" height="${height}" role="img" font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">`,
    `<title>${title}</title><rect width="100%" height="100%" rx="6" fill="#fff"/>`,
    `<text x="16" y="26" font-weight="600">${title}</text>`,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
