import type { LanguageModelV4 } from "@ai-sdk/provider";
import { KeelsonError } from "../../log/errors.ts";
import type { AgentFile } from "./schema.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const ANTHROPIC_URL = "https://api.anthropic.com";
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** The model that an agent file names. A missing key or package is refused now, or else at the first call. */
export async function openModel(file: AgentFile, env: Environment, now: boolean): Promise<LanguageModelV4> {
  if (now) return connect(file, env);
  return {
    specificationVersion: "v4",
    provider: file.llm.provider ?? "anthropic",
    modelId: file.model,
    supportedUrls: {},
    doGenerate: async (request) => (await connect(file, env)).doGenerate(request),
    doStream: async (request) => (await connect(file, env)).doStream(request),
  };
}

async function connect({ model, llm }: AgentFile, env: Environment): Promise<LanguageModelV4> {
  const url = baseUrl(llm, env);
  const apiKey = findKey(llm, url, env);
  const baseURL = url.href.replace(/\/$/, "");
  if (llm.provider === "openai-compatible") {
    const { createOpenAICompatible } = await peer("@ai-sdk/openai-compatible@3", import("@ai-sdk/openai-compatible"));
    const versioned = url.pathname === "/" ? `${baseURL}/v1` : baseURL;
    return createOpenAICompatible({ name: "openaiCompatible", baseURL: versioned, apiKey, includeUsage: true })(model);
  }
  const { createAnthropic } = await peer("@ai-sdk/anthropic@4", import("@ai-sdk/anthropic"));
  // Given no key at all, the client would send ANTHROPIC_API_KEY even though the file names another variable.
  const credential = llm.api_key_kind === "oauth" && apiKey ? { authToken: apiKey } : { apiKey: apiKey ?? "none" };
  return createAnthropic({ baseURL: baseURL.endsWith("/v1") ? baseURL : `${baseURL}/v1`, ...credential })(model);
}

function baseUrl(llm: AgentFile["llm"], env: Environment): URL {
  const fallback = llm.provider === "openai-compatible" ? null : env.ANTHROPIC_BASE_URL || ANTHROPIC_URL;
  const text = (llm.base_url_env && env[llm.base_url_env]) || llm.base_url || fallback;
  if (text && /^https?:/i.test(text) && URL.canParse(text)) return new URL(text);
  throw new KeelsonError("invalid_endpoint", {
    message: "The agent has no http:// or https:// URL for its model.",
    hint: `Set ${llm.base_url_env ?? "base_url under [llm]"} to one, such as http://localhost:11434/v1.`,
  });
}

/** A server on this machine may need no key, and so may one for which no variable is named. */
function findKey(llm: AgentFile["llm"], url: URL, env: Environment): string | undefined {
  const openAi = url.hostname === "api.openai.com" ? "OPENAI_API_KEY" : undefined;
  const name = llm.api_key_env ?? (llm.provider === "openai-compatible" ? openAi : "ANTHROPIC_API_KEY");
  if (name === undefined) return undefined;
  const key = env[name]?.trim();
  if (key || LOOPBACK.test(url.hostname)) return key || undefined;
  throw new KeelsonError("missing_api_key", {
    message: `${name} is not set, and the model at ${url.origin} needs a key.`,
    hint: `Run: export ${name}=<your key>. For a local model, set base_url under [llm].`,
  });
}

async function peer<Module>(versioned: string, loading: Promise<Module>): Promise<Module> {
  try {
    return await loading;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new KeelsonError("missing_package", {
      message: "This agent's model needs a provider package that is not installed.",
      hint: `Run: npm install ${versioned}`,
    });
  }
}
