export * from "keelson";
export * from "keelson/flow";
export * from "keelson/testing";
