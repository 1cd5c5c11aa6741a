import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/forms.css";
import "./styles/runs.css";
import "./styles/run.css";
import "./styles/views.css";

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
