// Package modules compiles the admins' own Rego. It has no evaluator, so the plugin can check modules too.
package modules

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/policies"
)

const (
	customPackage = "data.gitonly.custom"
	// Iterating makes a missing set empty.
	query      = `{"deny": {m | m := data.gitonly.custom.deny[_]}, "warn": {m | m := data.gitonly.custom.warn[_]}, "allow": %s}`
	allowQuery = `{m | m := data.gitonly.custom.allow[_]}`
)

// outsideWorld are the built-in functions that reach the network or the process's environment.
var outsideWorld = []string{"http.send", "net.lookup_ip_addr", "opa.runtime"}

// Compiled is a set of modules that work together.
type Compiled struct {
	Compiler *ast.Compiler
	// Query gives an object with the sets deny, warn and allow.
	Query string
}

// Compile takes sources by their file names. It returns either a result or faults.
func Compile(sources map[string]string) (*Compiled, Errors) {
	var faults Errors
	parsed := map[string]*ast.Module{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		module, err := parse(name, sources[name])
		parsed[name], faults = module, append(faults, faultsIn(name, err)...)
	}
	if len(faults) > 0 {
		return nil, faults
	}
	if faults := misspelt(parsed); len(faults) > 0 {
		return nil, faults
	}
	allow, err := allowQueryFor(parsed)
	if err != nil {
		return nil, faultsIn("", err)
	}
	compiler, err := newCompiler()
	if err != nil {
		return nil, faultsIn("", err)
	}
	if compiler.Compile(parsed); compiler.Failed() {
		return nil, faultsIn("", compiler.Errors)
	}
	compiled := &Compiled{Compiler: compiler, Query: fmt.Sprintf(query, allow)}
	if _, err := compiler.QueryCompiler().Compile(ast.MustParseBody(compiled.Query)); err != nil {
		return nil, faultsIn("", err)
	}
	return compiled, nil
}

var capabilities = sync.OnceValue(func() *ast.Capabilities {
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slice.Without(capabilities.Builtins, func(builtin *ast.Builtin) bool {
		return slices.Contains(outsideWorld, builtin.Name)
	})
	return capabilities
})

func newCompiler() (*ast.Compiler, error) {
	// The schema turns a misspelt input field into an error, where it would silently never match.
	var schema any
	if err := json.Unmarshal(policies.InputSchema, &schema); err != nil {
		return nil, fmt.Errorf("reading the input schema: %w", err)
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, schema)
	return ast.NewCompiler().WithCapabilities(capabilities()).WithSchemas(schemas).WithUseTypeCheckAnnotations(true).SetErrorLimit(0), nil
}

func parse(name, source string) (*ast.Module, error) {
	module, err := ast.ParseModule(name, source)
	if err != nil {
		return nil, err
	}
	if module == nil {
		return nil, errors.New("the module is empty")
	}
	if module.Package.Path.String() != customPackage {
		return nil, Error{File: name, Line: module.Package.Location.Row, Cause: "the package must be gitonly.custom"}
	}
	for _, rule := range module.Rules {
		if isNoSet(rule, "deny") || isNoSet(rule, "warn") {
			return nil, notASet(rule)
		}
	}
	return module, nil
}

// isNoSet is also true of `deny[msg] if`, which makes an object whose values are all true.
func isNoSet(rule *ast.Rule, name string) bool {
	head := rule.Head
	return nameOf(rule) == name && head.RuleKind() != ast.MultiValue && (len(head.Ref()) == 1 || head.Value.Equal(ast.BooleanTerm(true)))
}

func nameOf(rule *ast.Rule) string { return rule.Head.Ref()[0].String() }

func notASet(rule *ast.Rule) Error {
	return Error{
		File: rule.Location.File, Line: rule.Location.Row,
		Cause: fmt.Sprintf("%[1]s must be a set of messages: write `%[1]s contains MESSAGE if ...`", nameOf(rule)),
	}
}

func allRules(parsed map[string]*ast.Module) (rules []*ast.Rule) {
	for _, name := range slices.Sorted(maps.Keys(parsed)) {
		rules = append(rules, parsed[name].Rules...)
	}
	return rules
}

func isUsed(name string, rules []*ast.Rule) (used bool) {
	for _, rule := range rules {
		ast.WalkTerms(rule.Body, func(term *ast.Term) bool {
			used = used || term.Equal(ast.VarTerm(name)) || term.String() == customPackage+"."+name
			return used
		})
	}
	return used
}

// misspelt finds rules such as Deny, which nothing reads.
func misspelt(parsed map[string]*ast.Module) (faults Errors) {
	rules := allRules(parsed)
	for _, rule := range rules {
		name := nameOf(rule)
		if meant := strings.ToLower(name); meant != name && slices.Contains([]string{"deny", "warn", "allow"}, meant) && !isUsed(name, rules) {
			faults = append(faults, Error{
				File: rule.Location.File, Line: rule.Location.Row,
				Cause: fmt.Sprintf("a rule named %s never fires: write `%s contains MESSAGE if ...`", name, meant),
			})
		}
	}
	return faults
}

// allowQueryFor leaves alone an allow that is no set but that other rules use: it is a helper of the admin's own,
// as in `deny contains "..." if not allow`. One that nothing uses was meant to excuse writes, and would not.
func allowQueryFor(parsed map[string]*ast.Module) (string, error) {
	rules := allRules(parsed)
	switch helper := slices.IndexFunc(rules, func(rule *ast.Rule) bool { return isNoSet(rule, "allow") }); {
	case helper < 0:
		return allowQuery, nil
	case isUsed("allow", rules):
		return "set()", nil
	default:
		return "", notASet(rules[helper])
	}
}
