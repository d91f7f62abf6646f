package opa

import (
	"context"
	"fmt"
	"time"

	"github.com/open-policy-agent/opa/v1/rego"
	"k8s.io/apimachinery/pkg/runtime"

	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/admission/policy/modules"
	"gitonly.dev/gitonly/internal/evallimit"
	"gitonly.dev/gitonly/internal/text/plain"
)

const customTimeout = 250 * time.Millisecond

func compileCustom(ctx context.Context, sources map[string]string) (*rego.PreparedEvalQuery, error) {
	compiled, faults := modules.Compile(sources)
	if len(faults) > 0 {
		return nil, fmt.Errorf("policies: %w", faults)
	}
	query, err := rego.New(rego.Compiler(compiled.Compiler), rego.Query(compiled.Query), rego.StrictBuiltinErrors(true)).PrepareForEval(ctx)
	if err != nil {
		return nil, fmt.Errorf("policies: %w", err)
	}
	return &query, nil
}

func evaluateCustom(ctx context.Context, query *rego.PreparedEvalQuery, known *policy.Input) policy.Custom {
	input, err := runtime.DefaultUnstructuredConverter.ToUnstructured(known)
	if err != nil {
		return policy.Custom{Failure: err.Error()}
	}
	ctx, stop := evallimit.Evaluation(ctx, customTimeout)
	defer stop()
	result, err := evaluate(ctx, query, input)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return policy.Custom{Failure: plain.Shorten(err.Error(), 300)}
	}
	return policy.Custom{Deny: texts[string](result["deny"]), Warn: texts[string](result["warn"]), Allow: texts[string](result["allow"])}
}
