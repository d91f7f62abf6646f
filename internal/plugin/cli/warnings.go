package cli

import (
	"strings"

	"k8s.io/client-go/rest"

	"gitonly.dev/gitonly/internal/protocol"
)

// guardWarnings takes out the guard's warnings that the responder's verbs put in their own words.
type guardWarnings struct {
	rest.WarningHandler
	// unmanaged is set once the guard has said that no engine manages the written object.
	unmanaged bool
	// cannotHold is set once it has said that the engine may undo a fix.
	cannotHold bool
}

func (g *guardWarnings) HandleWarningHeader(code int, agent, text string) {
	switch {
	case strings.HasPrefix(text, protocol.WindowOpenUntil):
	case strings.Contains(text, protocol.NeedsNoWindow):
		g.unmanaged = true
	default:
		g.cannotHold = g.cannotHold || strings.HasPrefix(text, protocol.CannotHold)
		g.WarningHandler.HandleWarningHeader(code, agent, text)
	}
}

// intercept goes between a configuration and the warning handler that wrap gives it.
func (g *guardWarnings) intercept(wrap func(*rest.Config) *rest.Config) func(*rest.Config) *rest.Config {
	return func(config *rest.Config) *rest.Config {
		config = wrap(config)
		g.WarningHandler, config.WarningHandler = config.WarningHandler, g
		return config
	}
}
