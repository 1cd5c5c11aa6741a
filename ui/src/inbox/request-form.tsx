import type { ReactNode } from "react";
import type { OpenRequest } from "../../../src/server/client.ts";
import { useAction } from "../api/use-action.ts";
import type { Look } from "../parts/badge.tsx";
import type { IconName } from "../parts/icon.tsx";
import { LongText } from "../parts/long-text.tsx";
import { ApprovalForm } from "./approval-form.tsx";
import { BudgetForm } from "./budget-form.tsx";
import { DoubtForm } from "./doubt-form.tsx";
import { QuestionForm } from "./question-form.tsx";

export const REQUEST_LOOKS: Record<OpenRequest["kind"], Look & { icon: IconName; verb: string }> = {
  approval: { label: "Approval", tone: "warn", icon: "person", verb: "Review" },
  question: { label: "Question", tone: "warn", icon: "question", verb: "Answer" },
  budget: { label: "Budget", tone: "warn", icon: "budget", verb: "Raise" },
  doubt: { label: "Write in doubt", tone: "bad", icon: "alert", verb: "Settle" },
};

const FORMS = { approval: ApprovalForm, question: QuestionForm, budget: BudgetForm, doubt: DoubtForm };

interface Props {
  runId: string;
  request: OpenRequest;
  onDone?(): void;
}

export function RequestForm({ runId, request, onDone }: Props): ReactNode {
  const action = useAction(onDone);
  // A flow's gate has no input to edit: it is a plain choice.
  const Form = request.kind === "approval" && !request.details?.tool ? QuestionForm : FORMS[request.kind];
  return (
    <div className="request">
      <p className="request-reason">
        <LongText text={request.reason} />
      </p>
      <Form runId={runId} request={request} action={action} />
    </div>
  );
}
