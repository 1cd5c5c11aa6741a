import { type ReactNode, useState } from "react";
import { isKeelsonError } from "../../../src/log/errors.ts";
import { api, saveToken } from "../api/client.ts";
import { useAction } from "../api/use-action.ts";
import { ActionForm } from "../parts/action-form.tsx";

export function SignIn(): ReactNode {
  const [token, setToken] = useState("");
  const action = useAction();
  const signIn = async (): Promise<void> => {
    saveToken(token.trim());
    await api().capabilities();
  };
  const error = isKeelsonError(action.error, "unauthorized")
    ? new Error("The server does not accept this token.")
    : action.error;
  return (
    <div className="card sign-in">
      <title>Sign in · Keelson</title>
      <h1>This server needs a token</h1>
      <ActionForm
        action={{ ...action, error }}
        onSubmit={() => action.perform("Signed in.", signIn)}
        buttons={
          <button type="submit" className="button primary">
            Sign in
          </button>
        }
      >
        <p className="muted">Give the bearer token that the server was started with. It is kept in this tab only.</p>
        <label className="field">
          Token
          {/* Anything outside printable ASCII cannot be sent in a header. */}
          <input
            type="password"
            required
            pattern="[ -~]+"
            value={token}
            onChange={({ target }) => setToken(target.value)}
          />
        </label>
      </ActionForm>
    </div>
  );
}
