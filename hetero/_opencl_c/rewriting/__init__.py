"""Changes OpenCL C for a driver, from the front end's tree. `pipeline` puts the steps in order."""
