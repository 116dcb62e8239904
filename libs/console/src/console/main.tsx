import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import '../styles/theme.css';
import '../styles/page.css';
import '../styles/form.css';
import '../styles/content.css';
import '../styles/console.css';

// The page's own address, not the card's, so that the console works behind any proxy and talks to no other host.
const endpoint = location.origin + (location.pathname.replace(/\/console\/?$/, '') || '/');

createRoot(document.getElementById('app')!).render(<App endpoint={endpoint} />);
