package standin

import (
	_ "embed"
	"strings"

	"gitonly.dev/gitonly/test/cluster"
)

//go:embed shop.yaml
var shop string

// Shop is a small application with one object of each interesting sort. Its cluster-scoped objects
// carry name, so that many copies fit in one cluster.
func Shop(t cluster.T, name string) Manifests {
	t.Helper()
	return Parse(t, ShopYAML(name))
}

// ShopYAML is [Shop] as a file.
func ShopYAML(name string) string { return Expand(shop, name) }

// ShopGroup is the API group of a shop's Queue.
func ShopGroup(name string) string { return name + ".example.com" }

// Expand replaces APP with a shop's name, and GROUP with its API group.
func Expand(text, name string) string {
	return strings.NewReplacer("APP", name, "GROUP", ShopGroup(name)).Replace(text)
}
