import { createRoot } from 'react-dom/client';
import { PLAIN_WORDS, Wording } from '../content/wording.js';
import { App } from './app.js';
import '../styles/theme.css';
import '../styles/page.css';
import '../styles/form.css';
import '../styles/content.css';
import '../styles/dashboard.css';

createRoot(document.getElementById('app')!).render(
  <Wording value={PLAIN_WORDS}>
    <App />
  </Wording>,
);
