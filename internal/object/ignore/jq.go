package ignore

import (
	"context"
	"fmt"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/utils/lru"

	"gitonly.dev/gitonly/internal/text/plain"
)

const (
	longestJQ = 16 << 10
	// jqTimeout is for all of a request's expressions. It leaves room within the mutating webhook's two seconds.
	jqTimeout = 500 * time.Millisecond
)

var compiledJQ = lru.New(512)

// CheckJQ says what is wrong with a jq path expression.
func CheckJQ(expression string) error {
	_, err := compileJQ(expression)
	return err
}

func compileJQ(expression string) (*gojq.Code, error) {
	if code, ok := compiledJQ.Get(expression); ok {
		return code.(*gojq.Code), nil //nolint:forcetypeassert // Only this function fills the cache.
	}
	if len(expression) > longestJQ {
		return nil, jqError(expression, fmt.Errorf("it is longer than the limit of %d bytes", longestJQ))
	}
	query, err := gojq.Parse("del(" + expression + ")")
	if err != nil {
		return nil, jqError(expression, err)
	}
	code, err := gojq.Compile(query)
	if err != nil {
		return nil, jqError(expression, err)
	}
	compiledJQ.Add(expression, code)
	return code, nil
}

// deleteByJQ leaves doc unchanged if the expression fails on it, as Argo CD does. It returns an error
// only for faults of the expression itself. gojq's own run-time errors are dropped, since they quote values.
func deleteByJQ(ctx context.Context, expression string, doc map[string]any) (map[string]any, error) {
	code, err := compileJQ(expression)
	if err != nil {
		return doc, err
	}
	results := code.RunWithContext(ctx, doc)
	first, _ := results.Next()
	if ctx.Err() != nil {
		return doc, jqError(expression, context.Cause(ctx))
	}
	if result, ok := first.(map[string]any); ok {
		if _, more := results.Next(); !more {
			return result, nil
		}
	}
	return doc, nil
}

func jqError(expression string, cause error) error {
	return fmt.Errorf("jq expression %q: %w", plain.Shorten(expression, 80), cause)
}
