import { loop } from "../lib/loop.js";

export default loop.hook;
