export { notWaiting, rejection, Turn } from './turn.js';
