// Package opa evaluates the built-in policy, and the admins' own, over the facts.
package opa

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"k8s.io/utils/lru"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/policies"
)

// Policy is compiled once, and safe for concurrent use.
type Policy struct {
	builtIn rego.PreparedEvalQuery
	custom  *rego.PreparedEvalQuery
	// ignoreAllow keeps the admins' allow from excusing anything.
	ignoreAllow bool
	// decided maps situations to decisions, whose slices are shared and never changed.
	decided *lru.Cache
}

// Option changes how a Policy decides.
type Option func(*Policy)

// WithoutAllow is for a set of modules that lacks one. A deny wins over an allow, and the missing module may have had one.
func WithoutAllow(p *Policy) { p.ignoreAllow = true }

// Compile prepares the built-in policy and the admins' modules. Errors give file, line and cause.
func Compile(ctx context.Context, modules map[string]string, options ...Option) (*Policy, error) {
	builtIn, err := rego.New(rego.Query("data.gitonly.decision"), rego.Module("verdict.rego", policies.Verdict)).PrepareForEval(ctx)
	if err != nil {
		return nil, fmt.Errorf("compiling the built-in policy: %w", err)
	}
	compiled := &Policy{builtIn: builtIn, decided: lru.New(1024)}
	for _, option := range options {
		option(compiled)
	}
	if len(modules) > 0 {
		compiled.custom, err = compileCustom(ctx, modules)
	}
	return compiled, err
}

// Decide gives the verdict on a write. An error means that the built-in policy could not be evaluated.
func (p *Policy) Decide(ctx context.Context, known *policy.Input) (policy.Decision, error) {
	var custom policy.Custom
	if p.custom != nil && !known.Actor.Emergency {
		custom = evaluateCustom(ctx, p.custom, known)
	}
	if p.ignoreAllow {
		custom.Allow = nil
	}
	decision, err := p.decideIn(ctx, situationOf(known, custom))
	decision.Custom = custom
	return decision, err
}

func (p *Policy) decideIn(ctx context.Context, s situation) (policy.Decision, error) {
	if remembered, ok := p.decided.Get(s); ok {
		decision, _ := remembered.(policy.Decision)
		return decision, nil
	}
	result, err := evaluate(ctx, &p.builtIn, s.input())
	if err != nil {
		return policy.Decision{}, fmt.Errorf("evaluating the built-in policy: %w", err)
	}
	verdict, _ := result["verdict"].(string)
	mode, _ := result["mode"].(string)
	decision := policy.Decision{
		Verdict: v1alpha1.Verdict(verdict), Mode: config.Mode(mode), Refused: result["refused"] == true, UnderWindow: result["underWindow"] == true,
		Excused:    result["excused"] == true,
		Objections: texts[policy.Rule](result["objections"]), Concerns: texts[policy.Rule](result["concerns"]),
	}
	p.decided.Add(s, decision)
	return decision, nil
}

func evaluate(ctx context.Context, query *rego.PreparedEvalQuery, input map[string]any) (map[string]any, error) {
	results, err := query.Eval(ctx, rego.EvalParsedInput(ast.LazyObject(input)))
	if err != nil {
		return nil, err
	}
	if len(results) == 1 {
		if result, ok := results[0].Expressions[0].Value.(map[string]any); ok {
			return result, nil
		}
	}
	return nil, errors.New("the policy gave no result")
}

// texts sorts the members of a set.
func texts[T ~string](set any) []T {
	members, _ := set.([]any)
	sorted := make([]T, len(members))
	for i, member := range members {
		sorted[i] = T(fmt.Sprint(member))
	}
	slices.Sort(sorted)
	return sorted
}
