/** Made-up flights, hotels and activities. Prices are US dollars for one person. */

export const LEVELS = ['budget', 'mid-range', 'luxury'] as const;
export const INTERESTS = ['food', 'history', 'art', 'nature', 'nightlife'] as const;
export type Level = (typeof LEVELS)[number];
export type Interest = (typeof INTERESTS)[number];

export interface City {
  name: string;
  aliases: string[];
  /** What may follow the name: Paris, France is in the catalog, and Paris, Texas is not. */
  regions: string[];
  hotels: Record<Level, [name: string, pricePerNight: number]>;
  activities: [name: string, interest: Interest, price: number][];
}

export const CITIES: City[] = [
  {
    name: 'New York',
    aliases: ['New York City', 'NYC'],
    regions: ['NY', 'USA', 'US'],
    hotels: {
      budget: ['Bowery Bunks', 90],
      'mid-range': ['The Linden', 240],
      luxury: ['Parkside Crown', 720],
    },
    activities: [
      ['Lower East Side deli walk', 'food', 70],
      ['Ellis Island by ferry', 'history', 30],
      ['Chelsea galleries', 'art', 0],
      ['Central Park by bicycle', 'nature', 25],
      ['Jazz in Harlem', 'nightlife', 45],
      ['Queens night market', 'food', 30],
    ],
  },
  {
    name: 'Rome',
    aliases: ['Roma'],
    regions: ['Italy'],
    hotels: {
      budget: ['Ostello Luna', 55],
      'mid-range': ['Albergo dei Pini', 150],
      luxury: ['Villa Aurea', 520],
    },
    activities: [
      ['Colosseum and Forum', 'history', 35],
      ['Trastevere food walk', 'food', 75],
      ['Vatican Museums', 'art', 40],
      ['Catacombs of the Appian Way', 'history', 20],
      ['Pasta class in Testaccio', 'food', 65],
      ['Villa Borghese gardens', 'nature', 0],
      ['Wine bars of Monti', 'nightlife', 40],
    ],
  },
  {
    name: 'Paris',
    aliases: [],
    regions: ['France'],
    hotels: {
      budget: ['Auberge du Quai', 70],
      'mid-range': ['Hôtel Mirabelle', 190],
      luxury: ['Le Céleste', 680],
    },
    activities: [
      ['The Louvre', 'art', 30],
      ['Bakeries of the Marais', 'food', 60],
      ['Versailles', 'history', 35],
      ['Luxembourg Gardens', 'nature', 0],
      ['Cabaret in Montmartre', 'nightlife', 90],
      ["Musée d'Orsay", 'art', 20],
    ],
  },
  {
    name: 'London',
    aliases: [],
    regions: ['England', 'UK'],
    hotels: {
      budget: ['Lockside Lodge', 75],
      'mid-range': ['The Wren House', 210],
      luxury: ['The Aldermere', 650],
    },
    activities: [
      ['Tower of London', 'history', 45],
      ['Borough Market', 'food', 35],
      ['Tate Modern', 'art', 0],
      ['Kew Gardens', 'nature', 28],
      ['A West End show', 'nightlife', 85],
      ['British Museum', 'history', 0],
    ],
  },
];

/** Each is flown in both directions. */
export const ROUTES: [City['name'], City['name'], flight: string, returnFare: number][] = [
  ['New York', 'Rome', 'Meridian 410', 780],
  ['New York', 'Paris', 'Meridian 220', 690],
  ['New York', 'London', 'Meridian 100', 610],
  ['Rome', 'Paris', 'Swift 31', 140],
  ['Rome', 'London', 'Swift 47', 160],
  ['Paris', 'London', 'Swift 12', 120],
];

export function findCity(name: string): City | undefined {
  const wanted = name.trim().toLowerCase();
  return CITIES.find((city) => [city.name, ...city.aliases].some((known) => known.toLowerCase() === wanted));
}
