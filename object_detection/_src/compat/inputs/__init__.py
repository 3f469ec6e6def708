"""The machinery behind upstream's record decoder, dataset builder and preprocessor."""
