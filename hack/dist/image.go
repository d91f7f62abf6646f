package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// imageUser is a number, because the kubelet cannot check a name against runAsNonRoot.
const imageUser = "65532:65532"

func (r *release) buildImage(ctx context.Context, compile compiler) error {
	if len(r.imagePlatforms) == 0 {
		return nil
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, target := range r.imagePlatforms {
		guard, err := compile(ctx, "gitonly", target)
		if err != nil {
			return err
		}
		image, err := r.imageOf(guard, target)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: target.os, Architecture: target.arch}},
		})
	}
	if err := r.writeImageArchive(index); err != nil {
		return err
	}
	if r.registry == "" {
		return nil
	}
	return r.push(ctx, index)
}

// imageOf holds the guard and nothing else. The Dockerfile describes the same image.
func (r *release) imageOf(guard file, target platform) (v1.Image, error) {
	archive, err := tarGzipOf(guard)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           target.os,
		Architecture: target.arch,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + guard.name},
			User:       imageUser,
			Labels:     map[string]string{"org.opencontainers.image.title": "gitonly", "org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}}})
}

// writeImageArchive writes an OCI image layout as one tar file.
func (r *release) writeImageArchive(index v1.ImageIndex) error {
	scratch, err := os.MkdirTemp("", "gitonly-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	folder, err := layout.Write(scratch, empty.Index)
	if err != nil {
		return err
	}
	named := layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": r.version})
	if err := folder.AppendIndex(index, named); err != nil {
		return err
	}
	files, err := readFolder(scratch, "")
	if err != nil {
		return err
	}
	archive, err := tarOf(files...)
	if err != nil {
		return err
	}
	return r.write("gitonly_"+r.version+"_image.tar", archive)
}

// imageTag is strict, so that a registry without a host name cannot mean a public one.
func (r *release) imageTag() (name.Tag, error) {
	tag, err := name.NewTag(strings.TrimSuffix(r.registry, "/")+"/gitonly:"+r.version, name.StrictValidation)
	if err != nil {
		return tag, fmt.Errorf("-push %q is not like registry.example.com/team: %w", r.registry, err)
	}
	return tag, nil
}

func (r *release) push(ctx context.Context, index v1.ImageIndex) error {
	tag, err := r.imageTag()
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("Pushed %s. Install or upgrade with these values, which pin it:\n  --set image.repository=%s --set image.digest=%s\n", tag, tag.Context(), digest)
	return nil
}
