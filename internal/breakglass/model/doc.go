// Package model has only tests. They play random incidents through admission.Evaluate and breakglass.Apply,
// against a model of the API server and of each engine, and compare the records with what truly happened.
package model
