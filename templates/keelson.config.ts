import type { ProviderSettings } from "keelson/flow";
import { refund } from "./tools.ts";

// What flows in this folder may reach. Add allowHosts for the browser and http providers.
const providers: ProviderSettings = { tools: { tools: [refund] } };

export default { providers };
