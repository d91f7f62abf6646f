// Command demo shows the plugin and the guard at work on a real API server, under real Argo CD. With -up, it leaves the cluster to you.
package main

import (
	"flag"
	"fmt"
	"os"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
)

func main() {
	up := flag.Bool("up", false, "skip the story, print kubeconfigs, and stay up until Ctrl-C")
	envFile := flag.String("env", "bin/demo.env", "with -up, the `file` to write for another terminal to source")
	flag.Parse()
	os.Exit(cluster.Main(func(t cluster.T) int {
		if !cluster.IsIsolated() {
			fmt.Println("Building the guard and the kubectl plugin. The first time, that takes a few minutes.")
		}
		return argocd.Run(t, argocd.FromCondaForge, func() int {
			s := newStage(t, os.Stdout)
			if *up {
				s.stayUp(*envFile)
			} else {
				s.tellStory()
			}
			return 0
		})
	}))
}
